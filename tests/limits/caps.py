"""Running a function in a child process with rlimits. They catch explosions, not slowness."""

import os
import resource
import signal
import sys
import tempfile
import traceback

import psutil
import pytest

MEMORY = 768 * 2**20  # beyond what the process has already; threads reserve much of it unused
SECONDS = 30  # of processor time


def run_capped(function, seconds=SECONDS):
    room = psutil.Process().memory_info().data + MEMORY
    with tempfile.TemporaryFile("w+", errors="backslashreplace") as report:
        if not (child := os.fork()):
            status = 1
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_DATA, (room, room))
                resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
                function()
                status = 0
            except BaseException:
                report.write(traceback.format_exc()[-10_000:])
                report.flush()
            finally:
                sys.stdout.flush()
                os._exit(status)
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise
        if status:
            report.seek(0)
            ended = f"ended by {signal.Signals(-status).name}" if status < 0 else report.read()
            pytest.fail(ended, pytrace=False)
