"""What the fleet's processes tell a test, and the gates at which a test holds them."""

import asyncio
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

from .waiting import until


class Journal:
    def __init__(self, folder=None):
        self._folder = Path(folder or os.environ["FLEET_FOLDER"])
        self._path = self._folder / "journal"
        self._entries, self._offset = [], 0

    def write(self, kind, **fields):
        entry = {"kind": kind, "pid": os.getpid(), "group": os.getpgrp(), **fields}
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def find(self, kind, **equal):
        with self._path.open("a+b") as file:
            file.seek(self._offset)
            *lines, _unfinished = file.read().split(b"\n")
        self._offset += sum(len(line) + 1 for line in lines)
        self._entries += map(json.loads, lines)
        wanted = (equal | {"kind": kind}).items()
        return [SimpleNamespace(**entry) for entry in self._entries if wanted <= entry.items()]

    def wait(self, kind, count=1, **equal):
        """Give the `count`th such entry, once it has been written."""
        found = until(lambda: self.find(kind, **equal)[count - 1 :], f"{count} x {kind} {equal}")
        return found[0]

    def open(self, gate):
        (self._folder / f"gate-{gate}").touch()

    def is_open(self, gate):
        return (self._folder / f"gate-{gate}").exists()

    def stand_at(self, gate):
        while not self.is_open(gate):
            time.sleep(0.02)

    async def await_gate(self, gate):
        while not self.is_open(gate):
            await asyncio.sleep(0.02)
