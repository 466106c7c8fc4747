"""Ending a prefork child whose handler overruns, so that Celery replaces it."""

import faulthandler
import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE = 0.5


@contextmanager
def armed(*, replaceable: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function that sets the time left, and does nothing where the process must live.

    The kernel delivers the signal and its default action ends the process, so this works on a
    handler that holds the GIL. The stuck stack is printed first.
    """
    if not (replaceable and threading.current_thread() is threading.main_thread()):
        yield lambda seconds: None
        return
    previous = signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.register(signal.SIGALRM, file=2, all_threads=False, chain=True)
    try:
        yield _set
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.unregister(signal.SIGALRM)
        signal.signal(signal.SIGALRM, previous)


def _set(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, seconds and seconds + _GRACE)


def end_process(seconds: float) -> None:
    """For handlers in threads, by a timer that outlasts the task. Infinity calls it off."""
    if math.isinf(seconds):
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(max(seconds, 0.001), file=2, exit=True)
