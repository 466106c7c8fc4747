"""Ending a prefork child whose handler overruns, so that Celery replaces it."""

import faulthandler
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE = 0.5


@contextmanager
def armed(*, replaceable: bool) -> Iterator[Callable[[float], None] | None]:
    """Gives a function that sets the time left, or None where the process must not be ended.

    The kernel delivers the signal and its default action ends the process, so this works on a
    handler that holds the GIL. The stuck stack is printed first.
    """
    if not (replaceable and threading.current_thread() is threading.main_thread()):
        yield None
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
    """Setting the timer costs far more than reading it, so one that is about right is kept."""
    wanted = seconds and seconds + _GRACE
    if not wanted or abs(signal.getitimer(signal.ITIMER_REAL)[0] - wanted) > _GRACE / 10:
        signal.setitimer(signal.ITIMER_REAL, wanted)
