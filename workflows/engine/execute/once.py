"""Database effects that commit exactly once for a visit, however often its handler runs."""

import asyncio
import random
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import CORO_CREATED, getcoroutinestate
from itertools import count
from typing import Any, TypeVar

from sqlalchemy import Result
from sqlalchemy.orm import Session

from ...db.connect import LOCK_WAIT, DatabaseUnavailable, SchemaMismatch
from ...language.arguments import identifier
from ...language.errors import StepwellError
from ...language.jsondata import plain_object, printable
from ...store import effects
from ...store.rows import State
from ...subjects.sources import Reader
from ..outages import persist
from ..runtime import CAUSE, Runtime
from .loop import is_on_loop

T = TypeVar("T")

_MOST_CALLS = 5  # of one effect's function, which may itself be what breaks the connection


class Ledger:
    """`ctx.once` and `ctx.recall` for one attempt. A state with no claim is not fenced."""

    # The handler has been called. Giving the visit back would call it again as the same attempt,
    # so from then on an outage is waited out, or else fails the attempt.
    spent = False

    def __init__(
        self,
        runtime: Runtime,
        reader: Reader,
        state: State,
        timeout: float,
        node: str | None = None,
    ) -> None:
        """`node` is the name under which the visit began, if the instance has since been moved."""
        self._runtime, self._reader, self._state, self._timeout = runtime, reader, state, timeout
        self._give_up = time.monotonic() + timeout
        self._prefix = f"{node or state.node}:{state.visit}"
        self._awaitables: list[Any] = []
        self._lock = threading.RLock()  # an async step may await several effects at once

    def once(self, name: str, fn: Callable[[Session], Any]) -> Any:
        return self._maybe_in_thread(self.run, self._key(name), fn)

    def recall(self, name: str) -> Any:
        return self._maybe_in_thread(self.patiently, partial(self._recall, self._key(name)))

    def patiently(self, read: Callable[[], T]) -> T:
        """Within an effect, whose transaction an outage has ended, it is that which is repeated."""
        if not self.spent or CAUSE.get().session is not None:
            return read()
        return persist(lambda _: read(), self._give_up - time.monotonic())

    def check_all_awaited(self) -> None:
        forgotten = [each for each in self._awaitables if getcoroutinestate(each) == CORO_CREATED]
        for each in forgotten:
            each.close()
        if forgotten:
            raise StepwellError("invalid_effect", "in an async step, write `await ctx.once(...)`")

    def _maybe_in_thread(self, fn: Callable[..., Any], *arguments: Any) -> Any:
        """An awaitable in an async step, whose loop other steps share."""
        if not is_on_loop():
            return fn(*arguments)
        self._awaitables.append(asyncio.to_thread(self._runtime.database.in_thread, fn, *arguments))
        return self._awaitables[-1]

    def _key(self, name: str) -> str:
        return f"once:{self._prefix}:{identifier(name, 'the name of an effect')}"

    def _recall(self, key: str) -> Any:
        with self._runtime.transaction() as tx:
            return effects.result(tx, self._state.id, key)

    def run(self, key: str, fn: Callable[[Session], Any]) -> Any:
        with self._lock:
            database, session = self._runtime.database, self._reader.own_session
            if session.in_effect:
                raise StepwellError("invalid_effect", "once() cannot be called inside once()")
            # A rollback undoes changes made before the call, and only the handler can redo them.
            calls_left = 0 if session.has_changes else _MOST_CALLS

            def counted(session: Session) -> Any:
                nonlocal calls_left
                calls_left -= 1
                return fn(session)

            began = time.monotonic()
            for tries in count(1):
                tag = secrets.randbits(63)  # a handler may have seeded `random`
                try:
                    with database.explaining(host_code=True), database.effect():
                        return self._transact(key, tag, counted)
                except BaseException as error:
                    session.rollback()
                    if effects.went_silent(error):
                        self._end(tag)
                    if time.monotonic() - began >= LOCK_WAIT and (lock := effects.lock_in(error)):
                        raise _lock_timeout(lock) from error
                    pause = self._pause_after(error, tries)
                    if pause is None or calls_left <= 0:
                        raise
                    time.sleep(pause)
        return None

    def _end(self, tag: int) -> None:
        """Behind a pooler it would keep all its locks until the step's timeout."""

        def end(_repeated: bool) -> None:
            with self._runtime.database.open() as tx:
                effects.end(tx, tag)

        with suppress(DatabaseUnavailable):
            persist(end, self._give_up - time.monotonic())

    def _pause_after(self, error: BaseException, tries: int) -> float | None:
        """None if the effect is not to be tried again."""
        if not isinstance(error, DatabaseUnavailable) or time.monotonic() > self._give_up:
            return None
        if error.conflict:
            return random.uniform(0, 0.02 * tries)
        if self.spent and not isinstance(error, SchemaMismatch):
            return min(0.1 * tries**2, 1)
        return None

    def _transact(self, key: str, tag: int, fn: Callable[[Session], Any]) -> Any:
        """The key first and the claim last, so the host's rows are locked before the instance."""
        runtime, state, session = self._runtime, self._state, self._reader.own_session
        tx = runtime.database.join(session)
        if not effects.begin(tx, state.id, key, tag=tag, idle=self._timeout, lock=LOCK_WAIT):
            result = effects.result(tx, state.id, key)
            self._reader.release()
            return result

        session.forget_reads()  # or even a row locked now would show its values from before
        transaction = session.get_transaction()
        outer = CAUSE.set(CAUSE.get()._replace(runtime=runtime, session=session))
        session.in_effect = session.autoflush = True
        try:
            returned = fn(session)
            session.save()
        finally:
            session.in_effect = session.autoflush = False
            CAUSE.reset(outer)
        if session.get_transaction() is not transaction:
            raise StepwellError(
                "invalid_effect",
                "once()'s function rolled back or closed its session; raise instead",
            )
        result = self._storable(returned)
        # A transaction that holds the instance, as to pause it, must not cost it an attempt.
        patience = self._timeout if self.spent else LOCK_WAIT
        has_overrun = time.monotonic() > self._give_up  # though its claim may last a little longer
        if (state.token and has_overrun) or not effects.finish(
            tx, state.id, key, result, token=state.token, idle=runtime.settings.lease, lock=patience
        ):
            raise StepwellError(
                "claim_lost", "the attempt was cancelled or given up on, so its effect is undone"
            )
        session.commit()
        return result

    def _storable(self, returned: object) -> Any:
        if asyncio.iscoroutine(returned):
            returned.close()
            raise StepwellError("invalid_effect", "once() takes a plain function, not an async one")
        if isinstance(returned, Result):  # `lambda session: session.execute(...)`
            return None
        limit = self._runtime.settings.max_output_bytes
        return plain_object({"result": returned}, "once()", "invalid_output", limit)["result"]


def _lock_timeout(lock: str) -> DatabaseUnavailable:
    return DatabaseUnavailable(
        "lock_timeout",
        f"waited {LOCK_WAIT:g} s for a lock that another transaction holds"
        f" ({printable(lock, 300)}); if that is the handler's own session, commit it first,"
        " or write only in ctx.once",
    )
