"""The slots of a schedule trigger, across clock changes."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from .cron import Cron, parse_cron, preset_cron
from .graph import Graph
from .jsondata import instant_text


@dataclass(frozen=True, slots=True)
class Schedule:
    """A time in a gap runs as the gap ends, and a repeated time runs the first time.

    A schedule that fires in every hour keeps its pace instead: it skips the gap and runs through
    both passes of a repeated hour.
    """

    cron: Cron
    zone: ZoneInfo
    missed: Literal["latest", "all", "none"] = "latest"
    for_each: dict[str, Any] | None = None

    def after(self, instant: datetime) -> datetime:
        """The first slot strictly after `instant`, in UTC."""
        instant = instant.astimezone(UTC)
        walk = self._walk(min(self._wall_times(instant)), forward=True)
        later: list[datetime] = []
        while True:
            slots = next(walk)
            later += (slot for slot in slots if slot > instant)
            if later and slots[0] >= min(later):
                return min(later)

    def latest(self, instant: datetime) -> datetime | None:
        """The last slot at or before `instant`, in UTC."""
        instant = instant.astimezone(UTC)
        earlier: list[datetime] = []
        start = max(self._wall_times(instant)) + timedelta(minutes=1)
        for slots in self._walk(start, forward=False):
            earlier += (slot for slot in slots if slot <= instant)
            if earlier and slots[-1] <= max(earlier):
                break
        return max(earlier, default=None)

    def trigger_data(self, slot: datetime) -> dict[str, Any]:
        """What `trigger.*` holds. Only `at` tells the two passes of a repeated hour apart."""
        local = slot.astimezone(self.zone).replace(tzinfo=None).isoformat(timespec="minutes")
        return {"slot": local, "timezone": self.zone.key, "at": instant_text(slot)}

    def _wall_times(self, instant: datetime) -> list[datetime]:
        """The minute that the wall clock shows at `instant`, by each offset in use around then."""
        nearby = (instant + timedelta(days=days) for days in (-1, 0, 1))
        return [
            (instant + self._offset(moment)).replace(tzinfo=None, second=0, microsecond=0)
            for moment in nearby
        ]

    def _walk(self, wall: datetime, *, forward: bool) -> Iterator[list[datetime]]:
        """The slots of each matching wall-clock time after, or before, `wall`."""
        from croniter import croniter

        times = croniter(self.cron.expression, wall)
        while True:
            if slots := self._slots(
                times.get_next(datetime) if forward else times.get_prev(datetime)
            ):
                yield slots

    def _slots(self, wall: datetime) -> list[datetime]:
        first, second = (
            wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1)
        )
        if first < second and self.cron.every_hour:
            return [first, second]
        if first <= second:
            return [first]
        if self.cron.every_hour:
            return []
        # In a gap the two readings swap, and the clock changes somewhere between them.
        seconds = bisect_left(
            range(int((first - second).total_seconds())),
            True,
            key=lambda n: self._offset(second + timedelta(seconds=n)) == self._offset(first),
        )
        return [second + timedelta(seconds=seconds)]

    def _offset(self, instant: datetime) -> timedelta:
        return instant.astimezone(self.zone).utcoffset() or timedelta()


def schedule_of(graph: Graph) -> Schedule:
    """The schedule of a graph whose trigger is of that kind."""
    config = graph.trigger.config
    return Schedule(
        cron=parse_cron(config["cron"] if "cron" in config else preset_cron(config["preset"])),
        zone=ZoneInfo(config["timezone"]) if "timezone" in config else graph.zone,
        missed=config.get("missed", "latest"),
        for_each=config.get("for_each"),
    )
