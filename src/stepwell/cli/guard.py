"""Runs a command, and ends it and all its descendants once standard input closes.

The parent holds the other end of that pipe, which the system closes however the parent dies.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE = 5.0  # seconds in which a worker may finish its running steps


def guard(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(child.pid, signal.SIGKILL)

    def stop_with_parent() -> None:
        os.read(0, 1)
        child.terminate()
        threading.Event().wait(GRACE)
        kill_group()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    status = child.wait()
    kill_group()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(guard(sys.argv[1:]))
