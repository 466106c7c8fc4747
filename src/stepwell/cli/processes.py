"""A worker and beat that live no longer than this process."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Self

from stepwell.workflows.language.errors import StepwellError

# -P keeps the working folder off the import path, where a celery.py would pass for Celery.
STEPWELL = [sys.executable, "-P", "-m", "stepwell"]
_GUARD = [sys.executable, "-P", "-m", "stepwell.cli.guard"]


class Services:
    def __init__(self, app: str | None, concurrency: int, grace: float) -> None:
        self._grace = grace
        self._environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        if app:
            self._environment["STEPWELL_APP"] = app
        self._commands = {
            "worker": ["worker", "--quiet", f"--concurrency={concurrency}"],
            "beat": ["beat", "--quiet"],
        }
        self._guards: dict[str, subprocess.Popen[bytes]] = {}
        self._readers: list[threading.Thread] = []
        self._lines: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self._ready: set[str] = set()

    def __enter__(self) -> Self:
        for name, arguments in self._commands.items():
            # In a session of their own, a Ctrl-C at the terminal reaches them only through us.
            self._guards[name] = guard = subprocess.Popen(
                [*_GUARD, str(self._grace), *STEPWELL, *arguments],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            reader = threading.Thread(target=self._read, args=(name, guard.stdout), daemon=True)
            self._readers.append(reader)
            reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        for guard in self._guards.values():
            if guard.stdin:
                guard.stdin.close()
        for guard in self._guards.values():
            guard.wait()
        for reader in self._readers:
            reader.join(1)

    @property
    def ready(self) -> bool:
        return self._ready == self._commands.keys()

    def check(self) -> None:
        for name, guard in self._guards.items():
            if guard.poll() is not None:
                raise StepwellError(
                    "service_stopped", f"the {name} stopped with status {guard.returncode}"
                )

    def new_lines(self) -> Iterator[tuple[str, str]]:
        """What they have logged since the last call, each line with its service's name."""
        while not self._lines.empty():
            yield self._lines.get()

    def _read(self, name: str, stream: IO[bytes]) -> None:
        for raw in stream:
            line = raw.decode(errors="backslashreplace").rstrip()
            if name not in self._ready and line.endswith(" ready."):
                self._ready.add(name)
            elif line:
                self._lines.put((name, line))


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGTERM and a closed terminal unwind the stack as Ctrl-C does."""
    names = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        names.append(signal.SIGHUP)
    before = {name: signal.signal(name, signal.default_int_handler) for name in names}
    try:
        yield
    finally:
        for name, handler in before.items():
            signal.signal(name, handler)
