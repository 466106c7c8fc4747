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

_NOW = select(NOW)
_COMPILED: dict[Executable, Compiled] = {}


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

    def reserve(self) -> None:
        """Wait for SQLite's write lock, as a transaction that has already read would not."""
        if self.dialect == "sqlite":
            self.connection.exec_driver_sql("DELETE FROM stepwell_workers WHERE 0")

    def run(self, statement: Executable, /, **values: Any) -> CursorResult[Any]:
        self._sent = time.monotonic()
        return self.connection.execute(statement, values | self._time())

    def rows(self, statement: Executable, /, **values: Any) -> Sequence[Sequence[Any]]:
        """As `run`, for a hot statement that is built once. The rows have no column names."""
        if not (self.own and self.dialect == "postgresql"):
            return self.run(statement, **values).all()
        self._sent = time.monotonic()
        values |= self._time()
        if statement not in _COMPILED:
            _COMPILED[statement] = Compiled(statement, self.connection, list(values))
        return _COMPILED[statement].rows(self.connection, values)

    def run_many(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            clock = self._time()
            self.connection.execute(statement, [{**row, **clock} for row in rows])

    def now(self) -> datetime:
        now: datetime = self.run(_NOW).scalar_one()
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
        event.listen(session, "after_commit", _note_commit)
        event.listen(session, "after_transaction_end", _finish)
    return actions


def _note_commit(session: Session) -> None:
    session.info["stepwell.committed"] = not session.in_nested_transaction()


def _finish(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is not None:
        return
    actions = session.info["stepwell.actions"][:]
    session.info["stepwell.actions"].clear()
    if session.info.pop("stepwell.committed", False) and actions:
        if in_greenlet():  # an AsyncSession: keep the event loop free
            await_(asyncio.to_thread(perform, actions))
        else:
            perform(actions)
