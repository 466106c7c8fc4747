"""`wf.schedules`. On `wf` itself, `owner=None` names the app-wide definitions."""

from datetime import datetime
from itertools import islice
from typing import Any

from stepwell.workflows.authoring.definitions import editing
from stepwell.workflows.db.database import Caller
from stepwell.workflows.engine.audit import By
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.language.arguments import instant, whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.upkeep import backfill
from stepwell.workflows.operations.upkeep.backfill import MAX_SLOTS, Backfilled
from stepwell.workflows.store import definitions

from .tenancy import Scoped

_YEARS = range(1970, 3000)


class Schedules(Scoped):
    def preview(
        self,
        key: str,
        *,
        count: int = 10,
        since: datetime | None = None,
        draft: bool = False,
        owner: object = None,
    ) -> list[datetime]:
        """The slots from `since`, or from now, in the schedule's own zone.

        They are the published version's; with `draft`, or if none is published, the draft's.
        """
        with self.runtime.transaction() as tx:
            definition = find_definition(tx, key, self._owner(owner), app_wide=False)
            version = editing.current(tx, definition)
            if draft or version is None:
                version = definitions.draft(tx, definition.id)
            if version is None:
                raise StepwellError("no_draft", f"{key} has no draft")
            since = tx.now() if since is None else since
        return self._slots(version.graph, key, count, since)

    def preview_graph(
        self, graph: Any, *, count: int = 10, since: datetime | None = None
    ) -> list[datetime]:
        """As `preview`, for a graph that is not stored. Only its trigger need be sound."""
        since = self.runtime.clock.now() if since is None else since
        return self._slots(graph, "the graph", count, since)

    def backfill(
        self,
        key: str,
        since: datetime,
        until: datetime,
        *,
        dry: bool = False,
        owner: object = None,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> Backfilled:
        """Start, on the published version, the past slots in a range that have not run.

        `until` is excluded. Raises `too_many_slots` for a range of over 1,000.
        """
        since, until = instant(since, "since", _YEARS), instant(until, "until", _YEARS)
        by = By.of(user, reason)
        if since >= until:
            raise StepwellError("invalid_argument", "since must be before until")
        with self.runtime.transaction(session) as tx:
            definition = editing.lock(tx, key, self._owner(owner))
            return backfill.backfill(self.runtime, tx, definition, since, until, by, dry=dry)

    def _slots(self, graph: Any, name: str, count: int, since: datetime) -> list[datetime]:
        whole_number(count, "count", MAX_SLOTS)
        schedule = backfill.written_schedule(self.runtime, graph, name)
        times = backfill.times_from(schedule, instant(since, "since", _YEARS))
        return [at.astimezone(schedule.zone) for at in islice(times, count)]
