"""A unit of work on one connection: stepwell's own, or the caller's."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, event, select
from sqlalchemy.orm import Session, SessionTransaction
from sqlalchemy.util.concurrency import await_, in_greenlet

from .clock import Clock
from .direct import Compiled
from .sql import NOW

log = logging.getLogger("stepwell")

Action = Callable[[], object]

_NOW = select(NOW.label("now"))
_LISTENED_TO: set[type[Session]] = set()
_COMPILED: dict[tuple[Executable, str], Compiled] = {}


class Transaction:
    """Statements commit one by one until `atomic` is called; in the caller's, none commits."""

    def __init__(
        self, connection: Connection, clock: Clock, actions: list[Action] | None, begin: str | None
    ) -> None:
        """`begin` is the SQL that opens a transaction of stepwell's own; None in the caller's."""
        self.connection = connection
        self.clock = clock
        self.dialect = connection.dialect.name
        self.session: Session | None = None
        self.own = begin is not None
        self.is_direct = self.own  # whether the engine is one that stepwell made
        self._actions = actions
        self._begin = begin
        self._sent = 0.0

    @property
    def sees_commit(self) -> bool:
        """Whether `after_commit` works. If not, the next sweep does what it would have done."""
        return self._actions is not None

    def after_commit(self, action: Action) -> None:
        if self._actions is not None:
            self._actions.append(action)

    def atomic(self) -> None:
        """Make all further statements commit together."""
        if self._begin:
            begin, self._begin = self._begin, None
            self.connection.exec_driver_sql(begin)

    def limit_lock_waits(self, seconds: float) -> None:
        """Until the commit, end in a `conflict` where a row stays locked for so long."""
        if self.dialect == "postgresql":
            self.atomic()
            self.connection.exec_driver_sql(f"SET LOCAL lock_timeout = {round(seconds * 1000)}")

    def reserve(self) -> None:
        """Wait for SQLite's write lock, as a transaction that has already read would not."""
        if self.dialect == "sqlite":
            self.connection.exec_driver_sql("DELETE FROM stepwell_workers WHERE 0")

    def run(self, statement: Executable, /, **values: Any) -> CursorResult[Any]:
        self._sent = time.monotonic()
        return self.connection.execute(statement, values | self._time())

    def search(self, query: Executable, /, **values: Any) -> CursorResult[Any]:
        """As `run`, planned for these values: the best index depends on how common each is."""
        return self.run(query.execution_options(replan=True), **values)

    def rows(self, statement: Executable, /, **values: Any) -> list[Any]:
        """As `run`, for a hot statement that is built once. Gives named tuples, if anything."""
        if not self.is_direct:
            result = self.run(statement, **values)
            return list(result) if result.returns_rows else []
        self._sent = time.monotonic()
        return self._direct(statement, [values | self._time()])

    def for_each(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        """As `run_many`, for a hot statement that is built once."""
        if self.own and rows:
            clock = self._time()
            self._direct(statement, [{**row, **clock} for row in rows])
        else:
            self.run_many(statement, rows)

    def _direct(self, statement: Executable, batch: list[dict[str, Any]]) -> list[Any]:
        key = (statement, self.dialect)
        if key not in _COMPILED:
            _COMPILED[key] = Compiled(statement, self.connection, list(batch[0]))
        return _COMPILED[key].rows(self.connection, batch)

    def run_many(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            clock = self._time()
            self.connection.execute(statement, [{**row, **clock} for row in rows])

    def now(self) -> datetime:
        now: datetime = self.rows(_NOW)[0].now
        self.observe(now)
        return now

    def observe(self, now: datetime) -> None:
        """Set the process's clock by the `NOW` that the last statement returned."""
        self.clock.observe(now, self._sent)

    def _time(self) -> dict[str, datetime | None]:
        now = self.clock.virtual
        if (
            now is None and self.dialect == "sqlite"
        ):  # whose own clock is this machine's, but coarser
            now = datetime.now(UTC)
        return {"clock_now": now, "clock_stamp": now and self.clock.stamp(now)}


def perform(actions: list[Action]) -> None:
    """Run after-commit work. The commit stands whatever happens, and the sweep makes up for it."""
    for action in actions:
        try:
            action()
        except Exception:
            log.warning("Work after a commit failed; it is left to the sweep", exc_info=True)


def commit_actions(session: Session) -> list[Action] | None:
    """The list to run after the session's outermost commit; None if it does not do the commit."""
    if isinstance(session.bind, Connection):
        return None
    actions: list[Action] | None = session.info.get("stepwell.actions")
    if actions is None:
        actions = session.info["stepwell.actions"] = []
        if type(session) not in _LISTENED_TO:
            _listen(session)
    return actions


def listen_to_every(kind: type[Session]) -> None:
    """For stepwell's own class of sessions, since listening to one costs as much as a statement."""
    _LISTENED_TO.add(kind)
    _listen(kind)


def _listen(target: Session | type[Session]) -> None:
    event.listen(target, "after_commit", _note_commit)
    event.listen(target, "after_transaction_end", _finish)


def _note_commit(session: Session) -> None:
    session.info["stepwell.committed"] = not session.in_nested_transaction()


def _finish(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is not None:
        return
    noted = session.info.get("stepwell.actions", [])
    actions = noted[:]
    noted.clear()
    if session.info.pop("stepwell.committed", False) and actions:
        if in_greenlet():  # an AsyncSession: keep the event loop free
            await_(asyncio.to_thread(perform, actions))
        else:
            perform(actions)
