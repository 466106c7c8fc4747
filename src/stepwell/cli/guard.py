"""Runs a command, and ends it and all its descendants once standard input closes.

The parent holds the other end of that pipe, which the system closes however the parent dies.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress


def guard(grace: float, command: list[str]) -> int:
    """The command gets SIGTERM, and `grace` seconds to act on it."""
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(child.pid, signal.SIGKILL)

    def stop_with_parent() -> None:
        os.read(0, 1)
        child.terminate()
        time.sleep(grace)
        kill_group()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    status = child.wait()
    kill_group()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(guard(float(sys.argv[1]), sys.argv[2:]))
