"""`python -m celery` or `-m stepwell`, forked from a process that has done the importing already.

Importing takes over a second, and the tests start hundreds of workers and beats. The application
is still loaded by each of them. The tests of the command line and of deploy/ start theirs afresh.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]

_MODULES = (
    *("celery.bin.celery", "celery.apps.worker", "celery.apps.beat", "celery.concurrency.prefork"),
    *("celery.worker.consumer", "celery.worker.components", "kombu.transport.redis", "psycopg"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "stepwell.api.workflows"),
)
_READ_LATER = ("STEPWELL_", "FLEET_", "SHOP_", "PYTEST_")  # not by any import


def suits(module, arguments, environment):
    """gevent and libfaketime must come before those imports, and `make chaos` times restarts.

    Another Celery app may be meant to know nothing of stepwell.
    """
    is_ours = module == "stepwell" or (module, *arguments[:2]) == ("celery", "-A", "stepwell")
    is_early = "LD_PRELOAD" in environment or any("gevent" in str(each) for each in arguments)
    return is_ours and not is_early and "PYTEST_VERSION" in os.environ


class Forked:
    """What `LocalProcess` needs of a `Popen`. It leads a process group, and waits for `go`."""

    def __init__(self, module, arguments, folder, environment, log):
        fixed = frozenset(
            each for each in environment.items() if not each[0].startswith(_READ_LATER)
        )
        self._line, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_parent(fixed)[0], [b"."], [theirs.fileno(), log.fileno()])
        order = [module, list(map(str, arguments)), str(folder), environment]
        self._line.sendall(json.dumps(order).encode() + b"\n")
        self.pid, self.returncode = self._read(), None

    def go(self):
        self._line.sendall(b"\n")

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._line], [], [], timeout)[0]:
            self.returncode = self._read()
            self._line.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(f"process {self.pid}", timeout)
        return self.returncode

    def terminate(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)

    def _read(self):
        return int(self._line.recv(12, socket.MSG_WAITALL))


@cache
def _parent(environment):
    """It ends when our end of its socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-m", __name__]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return ours, subprocess.Popen(
            command, stdin=theirs, cwd=ROOT, env=dict(environment), **quiet
        )


def _next_order():
    """Returns in a new process for each order, with that order's socket and log."""
    orders = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no zombie stays
    while files := socket.recv_fds(orders, 1, 2)[1]:
        if not os.fork():
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return socket.socket(fileno=files[0]), files[1]
        for each in files:
            os.close(each)
    os._exit(0)


def _run(line, log):
    """The process that forks it stays, to report its id and its exit status."""
    with line, line.makefile("rb") as lines:
        module, arguments, folder, environment = json.loads(lines.readline())
        if pid := os.fork():
            try:
                os.setpgid(pid, pid)
                line.sendall(b"%12d" % pid)
                line.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
        if not lines.readline():
            os._exit(1)
    for source, target in ((nothing := os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    os.close(nothing)
    os.close(log)
    os.chdir(folder)
    os.environ.update(environment)
    sys.path[0], sys.argv[1:] = folder, arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    gc.disable()
    for each in _MODULES:
        importlib.import_module(each)
    gc.freeze()
    gc.enable()
    _run(*_next_order())
