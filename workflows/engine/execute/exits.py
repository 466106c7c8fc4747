"""Host code that calls `sys.exit`, or raises another BaseException, fails only its own work."""

import inspect
import signal
from itertools import pairwise
from traceback import walk_tb
from types import FrameType, TracebackType


class Exited(Exception):
    """Stands for its cause wherever an Exception is needed, as in Celery's signals."""


class contained:
    """Raises `Exited` in place of such an exception, unless it is the process being stopped."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error is not None and not isinstance(error, Exception) and not stops_process(error):
            raise Exited(type(error).__name__) from error


def stops_process(error: BaseException) -> bool:
    """Ctrl-C, or what a signal handler raised, which is how Celery and web servers shut down."""
    if isinstance(error, KeyboardInterrupt) and (
        signal.getsignal(signal.SIGINT) is signal.default_int_handler
    ):
        return True
    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    return any(_handles_a_signal(inner, outer) for outer, inner in pairwise(frames))


def _handles_a_signal(frame: FrameType, interrupted: FrameType) -> bool:
    """Python calls a signal handler with the frame that it interrupts."""
    names, more, _, values = inspect.getargvalues(frame)
    rest = values.get(more) if more else None
    arguments = [*map(values.get, names), *(rest if isinstance(rest, tuple) else ())]
    return any(each is interrupted for each in arguments)
