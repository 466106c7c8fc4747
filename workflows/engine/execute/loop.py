"""The lasting event loop on which a process's `async def` steps overlap."""

import asyncio
import inspect
import logging
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TypeVar

from ..runtime import Runtime

log = logging.getLogger("stepwell")

T = TypeVar("T")

_BLOCKED = 5.0  # seconds after which a step that has not begun gives up on the loop
_GRACE = 2.0  # seconds for a cancelled step to unwind


class OutOfTime(Exception):
    """The step overran. A TimeoutError could as well be the step's own."""


class _LoopThread(threading.Thread):
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        gevent = sys.modules.get("gevent.monkey")
        if gevent and gevent.is_module_patched("threading"):
            # All greenlets seem to run the loop, so newer asyncio skips waking it for `to_thread`.
            vars(self.loop)["call_soon"] = self.loop.call_soon_threadsafe
        super().__init__(target=self.loop.run_forever, name="stepwell-loop", daemon=True)


def is_on_loop() -> bool:
    """Whether the caller runs on this loop, as opposed to none or one of the application's."""
    return isinstance(threading.current_thread(), _LoopThread)


class Loop:
    def __init__(self, _runtime: Runtime) -> None:
        self._thread: _LoopThread | None = None
        self._lock = threading.Lock()

    def wait_for(self, awaitable: Awaitable[T], seconds: float) -> T:
        """Run on the loop with the caller's context variables, and cancel it after `seconds`."""
        thread, began = self._running(), time.monotonic()
        done: Future[asyncio.Task[T | _Exit]] = Future()

        def begin() -> None:
            if done.set_running_or_notify_cancel():
                task = thread.loop.create_task(_limited(awaitable, seconds))
                task.add_done_callback(done.set_result)

        thread.loop.call_soon_threadsafe(begin)
        with suppress(TimeoutError):
            done.result(min(seconds, _BLOCKED))
        if seconds > _BLOCKED and done.cancel():  # it has not begun
            self._replace(thread)
            return self.wait_for(awaitable, seconds - _BLOCKED)
        try:
            task = done.result(max(began + seconds + _GRACE - time.monotonic(), 0))
        except TimeoutError:
            self._replace_if_blocked(thread)
            raise OutOfTime from None
        if task.cancelled():
            raise CancelledError  # unlike asyncio's it is an Exception, and so fails only the step
        outcome = task.result()
        if isinstance(outcome, _Exit):
            raise outcome.cause
        return outcome

    def _running(self) -> _LoopThread:
        with self._lock:
            if self._thread is None:
                self._thread = _LoopThread()
                self._thread.start()
            return self._thread

    def _replace_if_blocked(self, thread: _LoopThread) -> None:
        answered = threading.Event()
        thread.loop.call_soon_threadsafe(answered.set)
        if not answered.wait(_GRACE):
            self._replace(thread)

    def _replace(self, thread: _LoopThread) -> None:
        """Steps that have begun cannot leave the old loop, and go on if it comes free."""
        with self._lock:
            if self._thread is not thread:
                return
            self._thread = None
        frame = sys._current_frames().get(thread.ident or 0)
        stack = "".join(traceback.format_stack(frame, limit=8)) if frame else ""
        log.warning("An async step blocks the event loop, so later ones get another:\n%s", stack)


def call_host(runtime: Runtime, function: Callable[..., object], *arguments: object) -> None:
    """Call a `def`, or run an `async def` to its end within the step timeout."""
    if inspect.isawaitable(result := function(*arguments)):
        runtime.local(Loop).wait_for(result, runtime.settings.step_timeout)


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
