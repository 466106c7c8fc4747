"""Runs a worker or a server for the length of a `with` block."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .workload import BenchmarkError

ROOT = Path(__file__).resolve().parents[1]

Process = subprocess.Popen[bytes]


def inherited_environment() -> dict[str, str]:
    """Ours, in which `benchmarks` can be imported too."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path}


@contextmanager
def background(
    name: str, command: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Process]:
    """An exit before the end of the block is an error. On any, the end of the log is shown."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
            if process.poll() is not None:
                raise BenchmarkError(f"{name} exited with {process.returncode}")
        except BenchmarkError:
            ending = log.read_text(errors="replace")[-3000:]
            print(f"The log of {name} ends:\n{ending}", file=sys.stderr)
            raise
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
