"""The times of schedules, past and to come."""

from datetime import datetime

from stepwell.workflows.authoring.definitions.views import Slot
from stepwell.workflows.operations.upkeep.backfill import Backfilled

from ..callers import Operator, Viewer
from .bodies import Body, Instant, Object, Reason, instant_text, read_instant
from .paging import Page, Paging
from .routing import READS, api_router

router = api_router("schedules")


class SchedulePreview(Body):
    """Only the graph's trigger need be sound."""

    graph: Object
    count: int = 10
    since: Instant | None = None


class Backfill(Reason):
    since: Instant
    until: Instant
    dry: bool = False


@router.get("/definitions/{key}/schedule")
def preview_schedule(
    caller: Viewer,
    key: str,
    count: int = 10,
    since: Instant | None = None,
    draft: bool = False,
    owner: str | None = None,
) -> list[datetime]:
    return caller.wf.schedules.preview(key, count=count, since=since, draft=draft, owner=owner)


@router.post("/graphs/schedule", openapi_extra=READS)
def preview_graph_schedule(caller: Viewer, body: SchedulePreview) -> list[datetime]:
    return caller.wf.schedules.preview_graph(**dict(body))


@router.get("/definitions/{key}/slots")
def list_slots(caller: Viewer, key: str, paging: Paging, owner: str | None = None) -> Page[Slot]:
    """Past times, newest first."""
    found = caller.wf.definitions.slots(
        key, owner, limit=paging.size, before=paging.read(read_instant)
    )
    return paging.page(found, lambda each: instant_text(each.at))


@router.post("/definitions/{key}/backfill")
def backfill(caller: Operator, key: str, body: Backfill, owner: str | None = None) -> Backfilled:
    return caller.wf.schedules.backfill(key, owner=owner, user=caller.user, **dict(body))
