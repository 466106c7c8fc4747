"""Subjects and owners. Their ids may hold slashes."""

from dataclasses import dataclass

from ..callers import Author, Operator, Viewer
from .bodies import NO_REASON, Body, Object, Reason
from .routing import api_router
from .secrecy import hidden

router = api_router("records")


class Fields(Body):
    fields: Object


@dataclass(frozen=True)
class Record:
    """A decimal is text, so that it keeps every digit."""

    fields: Object


@dataclass(frozen=True)
class Paused:
    paused: bool


@router.get("/subjects/{type}/{id:path}")
def get_subject(caller: Viewer, type: str, id: str) -> Record:
    return hidden(caller, [Record(caller.wf.subjects.get(type, id))])[0]


@router.patch("/subjects/{type}/{id:path}")
def put_subject(
    caller: Operator, type: str, id: str, body: Fields, owner: str | None = None
) -> None:
    """Creates the record, or merges the fields into it."""
    caller.wf.subjects.put(type, id, body.fields, owner)


@router.delete("/subjects/{type}/{id:path}")
def delete_subject(caller: Operator, type: str, id: str) -> None:
    """Also cancels its active instances."""
    caller.wf.subjects.delete(type, id)


@router.post("/subjects/{type}/{id:path}/touch")
def touch_subject(caller: Author, type: str, id: str) -> None:
    """Has condition waits look again."""
    caller.require_subject((type, id))
    caller.wf.touch((type, id))


@router.get("/owners/{id:path}")
def get_owner(caller: Viewer, id: str) -> Record:
    return hidden(caller, [Record(caller.wf.owners.get(id))])[0]


@router.get("/paused-owners/{id:path}")
def is_owner_paused(caller: Viewer, id: str) -> Paused:
    return Paused(caller.wf.owners.is_paused(id))


# An owner's record and its pause are the application's word on that owner, such as its plan or a
# suspension, so the owner's own operators may not change them.


@router.patch("/owners/{id:path}")
def put_owner(caller: Operator, id: str, body: Fields) -> None:
    caller.require_app_wide()
    caller.wf.owners.put(id, body.fields)


@router.post("/owners/{id:path}/pause")
def pause_owner(caller: Operator, id: str, body: Reason = NO_REASON) -> None:
    caller.require_app_wide()
    caller.wf.owners.pause(id, user=caller.user, reason=body.reason)


@router.post("/owners/{id:path}/resume")
def resume_owner(caller: Operator, id: str, body: Reason = NO_REASON) -> None:
    caller.require_app_wide()
    caller.wf.owners.resume(id, user=caller.user, reason=body.reason)
