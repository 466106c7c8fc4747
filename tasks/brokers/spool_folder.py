"""The files of the embedded broker.

    queues/<queue>/<message>                     ready, named by the time it was sent
    taken/<holder>~<nonce>~<queue>~<message>     delivered and not yet acknowledged
    exchanges/<exchange>/<binding>~<holder>      the holder is empty for a lasting queue
    holders/<holder>                             locked for as long as its process lives
    staging/, unreadable/

Every change is one rename or unlink, so processes never wait for one another and a crash leaves
nothing half-made. Delivery is at least once.
"""

import hashlib
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from kombu.transport.filesystem import exchange_queue_t as Binding
from kombu.utils.json import dumps, loads

REDELIVERED = ".again"
LITTER_SECONDS = 600


class Holders:
    """Tells which processes are alive by a file that each keeps locked.

    A process id would not do: it is reused after a reboot and means nothing in another container.
    """

    def __init__(self) -> None:
        self._own: dict[Path, Path] = {}
        self._locked: list[BinaryIO] = []

    def own_name(self, folder: Path) -> str:
        path = self._own.get(folder)
        if path is None or not path.exists():
            _make_folder(folder)
            path = folder / f"{os.getpid()}-{secrets.token_hex(6)}"
            file = path.open("xb")
            self._lock(file)
            self._locked.append(file)
            self._own[folder] = path
        return path.name

    def is_alive(self, path: Path) -> bool:
        try:
            with path.open("r+b") as file:
                self._lock(file)
        except (BlockingIOError, PermissionError):
            return True
        except FileNotFoundError:
            pass
        return False

    def leave_to_parent(self) -> None:
        """Close a forked child's copies, or an orphan would keep its dead parent's locks."""
        self._own.clear()
        while self._locked:
            self._locked.pop().close()

    @staticmethod
    def _lock(file: BinaryIO) -> None:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


_holders = Holders()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_holders.leave_to_parent)


class Spool:
    """The queues and bindings in one folder. A claim is the name of a file in `taken/`."""

    def __init__(self, root: Path) -> None:
        self._queues = root / "queues"
        self._taken = root / "taken"
        self._exchanges = root / "exchanges"
        self._holders = root / "holders"
        self._staging = root / "staging"
        self._unreadable = root / "unreadable"
        self._listed: dict[str, list[str]] = {}  # by queue, oldest last
        self._last_sent = 0

    def put(self, queue: str, body: bytes, *, durable: bool) -> None:
        self._last_sent = max(time.time_ns(), self._last_sent + 1)
        name = f"{self._last_sent:020}-{secrets.token_hex(6)}"
        self._write(self._queue_folder(queue) / name, body, durable=durable)

    def take(self, queue: str) -> tuple[str, bytes] | None:
        """Claim the oldest message. The folder is listed only when the last listing is used up."""
        folder = self._queue_folder(queue)
        if taken := self._take_listed(folder, self._listed.get(queue, [])):
            return taken
        self._listed[queue] = sorted(_names(folder), reverse=True)
        return self._take_listed(folder, self._listed[queue])

    def finish(self, claim: str) -> None:
        (self._taken / claim).unlink(missing_ok=True)

    def release(self, claim: str) -> None:
        *_, queue_folder, name = claim.split("~")
        name = name.removesuffix(REDELIVERED) + REDELIVERED
        _move(self._taken / claim, self._queues / queue_folder / name)

    def set_aside(self, claim: str) -> Path:
        _move(self._taken / claim, self._unreadable / claim)
        return self._unreadable / claim

    def size(self, queue: str) -> int:
        return len(_names(self._queue_folder(queue)))

    def purge(self, queue: str) -> int:
        folder, count = self._queue_folder(queue), 0
        for name in _names(folder):
            with suppress(FileNotFoundError):
                (folder / name).unlink()
                count += 1
        return count

    def delete(self, queue: str) -> None:
        self._listed.pop(queue, None)
        shutil.rmtree(self._queue_folder(queue), ignore_errors=True)

    def bind(self, exchange: str, binding: Binding, *, temporary: bool) -> None:
        """Add a binding. A temporary one, and its queue, last as long as this process."""
        self.bindings(exchange)  # clears what a dead namesake left in the queue
        holder = _holders.own_name(self._holders) if temporary else ""
        path = self._exchange_folder(exchange) / f"{_binding_name(binding)}~{holder}"
        if not path.exists():
            self._write(path, dumps(binding).encode(), durable=not temporary)

    def unbind(self, exchange: str, binding: Binding) -> None:
        for path in self._exchange_folder(exchange).glob(f"{_binding_name(binding)}~*"):
            path.unlink(missing_ok=True)

    def bindings(self, exchange: str) -> list[Binding]:
        """The live bindings. Those of dead processes are removed, with their queues."""
        folder = self._exchange_folder(exchange)
        live: set[Binding] = set()
        abandoned: set[str] = set()
        for name in _names(folder):
            holder = name.partition("~")[2]
            dead = bool(holder) and not _holders.is_alive(self._holders / holder)
            # A temporary binding is not fsynced, so a power cut can leave it empty.
            with suppress(FileNotFoundError, ValueError):
                binding = Binding(*loads((folder / name).read_bytes()))
                if dead:
                    abandoned.add(binding.queue)
                else:
                    live.add(binding)
            if dead:
                (folder / name).unlink(missing_ok=True)
        for queue in abandoned - {binding.queue for binding in live}:
            self.delete(queue)
        return sorted(live)

    def recover(self) -> None:
        """Put back the messages of dead processes, and remove the litter of their crashes."""
        for claim in _names(self._taken):
            if not _holders.is_alive(self._holders / claim.partition("~")[0]):
                self.release(claim)
                self._listed.clear()
        for path in _old_files(self._staging):
            path.unlink(missing_ok=True)
        for path in _old_files(self._holders):
            if not _holders.is_alive(path):
                path.unlink(missing_ok=True)

    def _take_listed(self, folder: Path, names: list[str]) -> tuple[str, bytes] | None:
        if not names:
            return None
        prefix = f"{_holders.own_name(self._holders)}~{secrets.token_hex(4)}~{folder.name}~"
        while names:
            name = names.pop()
            claim = self._taken / (prefix + name)
            if _move(folder / name, claim):
                try:
                    return claim.name, claim.read_bytes()
                except OSError:
                    self.release(claim.name)
                    raise
        return None

    def _write(self, path: Path, body: bytes, *, durable: bool) -> None:
        _make_folder(self._staging)
        descriptor, staged = tempfile.mkstemp(dir=self._staging)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(body)
                if durable:
                    file.flush()
                    os.fsync(descriptor)
            if not _move(Path(staged), path):
                raise FileNotFoundError(f"{staged} was removed while it was being written")
        except BaseException:
            Path(staged).unlink(missing_ok=True)
            raise
        if durable:
            _sync_folder(path.parent)

    def _queue_folder(self, queue: str) -> Path:
        return self._queues / _file_name(queue)

    def _exchange_folder(self, exchange: str) -> Path:
        return self._exchanges / _file_name(exchange)


def _file_name(name: str) -> str:
    """A short, readable name that is safe and distinct on any file system."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', name[:48])}-{digest[:16]}"


def _binding_name(binding: Binding) -> str:
    return hashlib.sha256(dumps(binding).encode()).hexdigest()[:32]


def _names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if not entry.name.startswith(".")]
    except FileNotFoundError:
        return []


def _old_files(folder: Path) -> list[Path]:
    old = []
    for name in _names(folder):
        with suppress(FileNotFoundError):
            if (folder / name).stat().st_mtime < time.time() - LITTER_SECONDS:
                old.append(folder / name)
    return old


def _move(source: Path, target: Path) -> bool:
    """Rename a file, making the target's folder if need be. False if another process moved it."""
    while True:
        try:
            source.replace(target)
        except FileNotFoundError:
            if not os.path.lexists(source):
                return False
            _make_folder(target.parent)
        else:
            return True


def _make_folder(folder: Path) -> None:
    # `mkdir(parents=True)` would leave the parents open to other users.
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if sys.platform == "win32":
        return
    with suppress(FileNotFoundError):  # a temporary queue can be deleted at any moment
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
