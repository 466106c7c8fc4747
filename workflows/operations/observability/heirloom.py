"""Memory in which a pool's process leaves data to the one that replaces it."""

import mmap
import struct
from collections.abc import Iterator

_SLOTS, _SLOT_BYTES = 1024, 65_536  # only the pages that are written take any room
_LENGTH = struct.Struct("I")


class Heirlooms:
    """Made before the pool forks. No two live processes have one slot."""

    def __init__(self) -> None:
        self._memory = memoryview(mmap.mmap(-1, _SLOTS * _SLOT_BYTES))

    def slot(self, index: int) -> "Heirloom | None":
        start = index * _SLOT_BYTES
        return Heirloom(self._memory[start : start + _SLOT_BYTES]) if index < _SLOTS else None

    def __iter__(self) -> Iterator["Heirloom"]:
        return filter(None, map(self.slot, range(_SLOTS)))


class Heirloom:
    def __init__(self, memory: memoryview) -> None:
        self._memory, self._data = memory, memory[_LENGTH.size :]

    def read(self) -> bytes:
        return bytes(self._data[: _LENGTH.unpack_from(self._memory)[0]])

    def write(self, data: bytes) -> None:
        """It reads as empty after a kill midway, and after data that does not fit."""
        _LENGTH.pack_into(self._memory, 0, 0)
        if len(data) <= len(self._data):
            self._data[: len(data)] = data
            _LENGTH.pack_into(self._memory, 0, len(data))
