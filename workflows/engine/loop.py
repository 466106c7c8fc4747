"""The lasting event loop on which a process's `async def` steps overlap."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from typing import TypeVar

from .handover import Handover
from .runtime import Runtime

T = TypeVar("T")

_GRACE = 2.0  # seconds for a cancelled step to unwind


class OutOfTime(Exception):
    """The step overran. A TimeoutError could as well be the step's own."""


class _LoopThread(threading.Thread):
    pass


def is_on_loop() -> bool:
    """Whether the caller runs on this loop, as opposed to none or one of the application's."""
    return isinstance(threading.current_thread(), _LoopThread)


class Loop:
    def __init__(self, _runtime: Runtime) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def wait_for(self, awaitable: Awaitable[T], seconds: float) -> T:
        """Run on the loop with the caller's context variables, and cancel it after `seconds`."""
        loop = self._running()
        done: Handover[asyncio.Task[T | _Exit]] = Handover()
        loop.call_soon_threadsafe(
            lambda: loop.create_task(_limited(awaitable, seconds)).add_done_callback(done.give)
        )
        if not done.wait(seconds + _GRACE):
            self._replace_if_blocked(loop)
            raise OutOfTime
        if done.value.cancelled():
            raise CancelledError  # unlike asyncio's it is an Exception, and so fails only the step
        outcome = done.value.result()
        if isinstance(outcome, _Exit):
            raise outcome.cause
        return outcome

    def _running(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                _LoopThread(
                    target=self._loop.run_forever, name="stepwell-loop", daemon=True
                ).start()
            return self._loop

    def _replace_if_blocked(self, loop: asyncio.AbstractEventLoop) -> None:
        answered = threading.Event()
        loop.call_soon_threadsafe(answered.set)
        if not answered.wait(_GRACE):
            with self._lock:
                if self._loop is loop:
                    self._loop = None


class _Exit:
    """Carries a SystemExit to the waiting thread; raised in a task it would stop the loop."""

    def __init__(self, cause: BaseException) -> None:
        self.cause = cause


async def _limited(awaitable: Awaitable[T], seconds: float) -> T | _Exit:
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            return await awaitable
    except TimeoutError:
        if limit.expired():
            raise OutOfTime from None
        raise
    except (SystemExit, KeyboardInterrupt) as stop:
        return _Exit(stop)
