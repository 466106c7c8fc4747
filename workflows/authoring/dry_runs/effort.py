"""What one dry run, or all the walks of an exploration, may cost the caller's process."""

import time

from ...language.errors import StepwellError

MAX_SECONDS = 10  # of processor time
MAX_BYTES = 32 * 1024 * 1024  # of the result as JSON
_CODE = "dry_run_too_costly"


class Spent(StepwellError):
    """An exploration that has a first walk ends here with what it has."""


class Effort:
    def __init__(self) -> None:
        self._deadline = time.thread_time() + MAX_SECONDS
        self._size = 0

    def add(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise Spent(_CODE, f"the dry run would give over {MAX_BYTES} bytes")
        if time.thread_time() > self._deadline:
            raise Spent(_CODE, f"the dry run takes over {MAX_SECONDS} s of processor time")
