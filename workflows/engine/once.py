"""Database effects that commit exactly once for a visit, however often its handler runs."""

import asyncio
import random
import threading
import time
from collections.abc import Callable
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any

from sqlalchemy import Result
from sqlalchemy.orm import Session

from ..language.errors import StepwellError
from ..language.jsondata import plain_object
from ..store import claims, effects
from ..store.connect import DatabaseUnavailable
from ..store.rows import State
from .arguments import identifier
from .loop import is_on_loop
from .runtime import CAUSE, Runtime
from .sources import Reader

_CONFLICT_TRIES = 5


class Ledger:
    """`ctx.once` and `ctx.recall` for one attempt. A state with no claim is not fenced."""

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
        self._prefix = f"{node or state.node}:{state.visit}"
        self._awaitables: list[Any] = []
        self._lock = threading.RLock()  # an async step may await several effects at once

    def once(self, name: str, fn: Callable[[Session], Any]) -> Any:
        return self._maybe_in_thread(self.run, self._key(name), fn)

    def recall(self, name: str) -> Any:
        return self._maybe_in_thread(self._recall, self._key(name))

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
            # A rollback would undo changes made before the call, so then the handler runs again.
            most_tries = 1 if session.has_changes else _CONFLICT_TRIES
            for tries in range(1, most_tries + 1):
                try:
                    with database.explaining(host_code=True), database.effect():
                        return self._transact(key, fn)
                except BaseException as error:
                    session.rollback()
                    conflict = isinstance(error, DatabaseUnavailable) and error.conflict
                    if not conflict or tries == most_tries:
                        raise
                    time.sleep(random.uniform(0, 0.02 * tries))
        return None

    def _transact(self, key: str, fn: Callable[[Session], Any]) -> Any:
        """The key first and the claim last, so the host's rows are locked before the instance."""
        runtime, state, session = self._runtime, self._state, self._reader.own_session
        tx = runtime.database.join(session)
        effects.bound_idling(tx, self._timeout)
        if not effects.begin(tx, state.id, key):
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
        effects.store(tx, state.id, key, result)
        effects.bound_idling(tx, runtime.settings.lease)
        if state.token and not claims.is_held(tx, state.id, state.token):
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
