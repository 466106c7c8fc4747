"""The one clock: the database's, or a virtual one in tests."""

import itertools
import time
from datetime import UTC, datetime, timedelta


class Clock:
    """Tells the database's time between statements, so that a wrong local clock does no harm."""

    def __init__(self) -> None:
        self.virtual: datetime | None = None
        self._ticks = itertools.count(1)
        self._offset = time.time() - time.monotonic()

    def now(self) -> datetime:
        return self.virtual or datetime.fromtimestamp(time.monotonic() + self._offset, UTC)

    def observe(self, database_time: datetime, sent: float) -> None:
        """Note the time of a statement that was sent at the monotonic time `sent`.

        It ran between then and now, so a slow reply says little, and changes nothing that fits it.
        """
        if self.virtual is None:
            instant = database_time.timestamp()
            least, most = instant - time.monotonic(), instant - sent
            if not least <= self._offset <= most:
                self._offset = least

    def set(self, virtual: datetime | None) -> None:
        if virtual != self.virtual:
            self.virtual, self._ticks = virtual, itertools.count(1)

    def stamp(self, instant: datetime) -> datetime:
        """`instant` for ordering: on a virtual clock that stands there, after earlier stamps."""
        if instant == self.virtual:
            return instant + timedelta(microseconds=next(self._ticks))
        return instant
