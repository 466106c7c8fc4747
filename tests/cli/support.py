"""Running `stepwell` as a real process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
STEPWELL = str(Path(sys.executable).with_name("stepwell"))
PATIENCE = 60


def until(look):
    deadline = time.monotonic() + PATIENCE
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return seen


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def litter(folder):
    """A project's own files, which have the names of stepwell's parts and must not be imported."""
    for name in ("tasks", "celeryconfig", "celery", "migrations/__init__", "workflows/__init__"):
        file = folder / f"{name}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"raise SystemExit('{name} was imported')")
    return sorted(folder.rglob("*"))


class Running:
    """A command in the background, with its stdout and stderr in one file."""

    def __init__(self, arguments, log, settings):
        self._log = log
        self._family = set()
        with log.open("wb") as stream:
            self.process = subprocess.Popen(
                [STEPWELL, *map(str, arguments)],
                env={"TMPDIR": str(log.parent), **os.environ, **settings},
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
                # A test run that was itself started in the background passes on an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._log.read_text()

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = self.process.poll() is not None
            if text in self.output:
                return self
            assert not ended, self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(0.05)

    def family(self):
        """It, and every descendant that has been seen."""
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                head = psutil.Process(self.process.pid)
                self._family |= {head, *head.children(recursive=True)}
        return self._family

    def stop(self, how):
        self.family()
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def close(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
