"""The one clock: the database's, or a virtual one in tests."""

import itertools
import time
from datetime import UTC, datetime, timedelta


class Clock:
    """Tells the database's time between statements, so that a wrong local clock does no harm."""

    def __init__(self) -> None:
        self.virtual: datetime | None = None
        self._ticks = itertools.count(1)
        self.observe(datetime.now(UTC))

    def now(self) -> datetime:
        return self.virtual or datetime.fromtimestamp(time.monotonic() + self._offset, UTC)

    def observe(self, database_time: datetime) -> None:
        """Note a statement's time. The reply came later, so `now` never runs ahead."""
        if self.virtual is None:
            self._offset = database_time.timestamp() - time.monotonic()

    def set(self, virtual: datetime | None) -> None:
        if virtual != self.virtual:
            self.virtual, self._ticks = virtual, itertools.count(1)

    def stamp(self, instant: datetime) -> datetime:
        """`instant` for ordering: on a virtual clock that stands there, after earlier stamps."""
        if instant == self.virtual:
            return instant + timedelta(microseconds=next(self._ticks))
        return instant
