"""Local `celery` processes in the place of pytest-celery's containers."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
from pytest_celery import CeleryTestWorker

from . import preloaded
from .waiting import PATIENCE, until

# Its input closes when the tests end, even by SIGKILL. It also keeps the group's id from reuse.
JANITOR = ["sh", "-c", "read -r _; kill -s KILL 0"]


class LocalProcess:
    """`python -m celery ...`, or another module, in a process group of its own.

    With no module, the arguments are the whole command.
    """

    def __init__(self, name, arguments, folder, environment, module="celery", logs=None):
        self.name = self.id = name
        self._log = (logs or folder) / f"{name}.log"
        is_forked = preloaded.suits(module, arguments, environment)
        with self._log.open("wb") as log:
            if is_forked:
                self._process = preloaded.Forked(module, arguments, folder, environment, log)
            else:
                self._process = subprocess.Popen(
                    [sys.executable, "-m", module, *arguments] if module else arguments,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=0,
                )
        self.pid = self._process.pid
        self._janitor = subprocess.Popen(JANITOR, stdin=subprocess.PIPE, process_group=self.pid)
        if is_forked:
            self._process.go()

    @property
    def status(self):
        return "running" if self._process.poll() is None else "exited"

    def logs(self):
        return self._log.read_text(errors="replace")

    def ready(self):
        return self.status == "running"

    def reload(self):
        pass

    def kill(self, signal):
        """Signal the whole group, as Docker's would end the whole container."""
        os.killpg(self.pid, _number(signal))

    def terminate(self):
        """Ask the main process alone for a warm shutdown."""
        self._process.terminate()

    def wait(self):
        return self._process.wait(PATIENCE)

    def members(self):
        """The ids of the group's live processes."""
        found = set()
        for pid in psutil.pids():
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getpgid(pid) == self.pid and psutil.Process(pid).status() != "zombie":
                    found.add(pid)
        return found - {self._janitor.pid}

    def teardown(self):
        if self._janitor.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
            self._janitor.communicate()


class LocalBroker:
    name = id = "broker"

    def __init__(self, url):
        self.celeryconfig = {"url": url, "host_url": url}

    def ready(self):
        return True

    def teardown(self):
        pass


class Worker(CeleryTestWorker):
    @property
    def pid(self):
        """Also the `group` of all that its processes write in the journal."""
        return self.container.pid

    def ready(self):
        until(lambda: " ready." in self.logs() or not self.container.ready(), "a ready worker")
        assert self.container.ready(), self.logs()
        return True


def _number(name):
    return signal.Signals[name] if isinstance(name, str) else name
