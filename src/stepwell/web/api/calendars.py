"""Opening hours."""

from dataclasses import dataclass
from datetime import datetime

from stepwell.workflows.features.calendars.opening_hours import OpeningHours

from ..callers import Operator, Viewer
from .bodies import Body, Instant, Object
from .paging import Page, Paging
from .routing import READS, api_router

router = api_router("calendars", "/calendars")


class Hours(Body):
    hours: dict[str, list[str]]
    timezone: str | None = None
    exceptions: dict[str, list[str]] | None = None
    holidays: str | dict[str, str] | None = None


class Addition(Body):
    """`duration` is a business duration, as a graph writes it."""

    start: Instant
    duration: Object


@dataclass(frozen=True)
class Moment:
    at: datetime


@router.get("")
def list_calendars(caller: Viewer, paging: Paging, owner: str | None = None) -> Page[OpeningHours]:
    return paging.by_name(caller.wf.calendars.list(owner=owner), lambda each: each.name)


@router.get("/{name}")
def get_calendar(caller: Viewer, name: str, owner: str | None = None) -> OpeningHours:
    return caller.wf.calendars.get(name, owner=owner)


@router.put("/{name}")
def put_calendar(
    caller: Operator, name: str, body: Hours, owner: str | None = None
) -> OpeningHours:
    return caller.wf.calendars.put(name, owner=owner, **dict(body))


@router.delete("/{name}")
def delete_calendar(caller: Operator, name: str, owner: str | None = None) -> None:
    caller.wf.calendars.delete(name, owner=owner)


@router.post("/{name}/add", openapi_extra=READS)
def add_open_time(caller: Viewer, name: str, body: Addition, owner: str | None = None) -> Moment:
    return Moment(caller.wf.calendars.add(name, owner=owner, **dict(body)))
