"""The doctor, pruning, export and erasure."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Annotated

from fastapi.responses import StreamingResponse
from pydantic import Field

from stepwell.workflows.language.jsondata import encode
from stepwell.workflows.operations.upkeep.erasure import Erased
from stepwell.workflows.operations.upkeep.findings import Diagnosis
from stepwell.workflows.operations.upkeep.prune import Pruned

from ..callers import Operator
from .bodies import Body, Id, Reason, Subject
from .filters import subject_of
from .routing import api_router
from .secrecy import rows_for

router = api_router("upkeep")
_LINES_AT_ONCE = 500


class Prune(Body):
    """By default the age is the retention."""

    older_than_days: Annotated[float, Field(ge=0, le=36_500)] | None = None
    dry: bool = False


class Erase(Reason):
    owner: Id | None = None
    subject: Subject | None = None
    dry: bool = False


class Lines(StreamingResponse):
    media_type = "application/x-ndjson"


@router.get("/doctor")
def doctor(caller: Operator) -> Diagnosis:
    caller.require_app_wide()
    return caller.wf.doctor()


@router.post("/prune")
def prune(caller: Operator, body: Prune) -> Pruned:
    caller.require_app_wide()
    days = body.older_than_days
    return caller.wf.prune(None if days is None else timedelta(days=days), dry=body.dry)


@router.get("/export", response_class=Lines, status_code=200)
def export_data(
    caller: Operator,
    owner: str | None = None,
    subject_type: str | None = None,
    subject_id: str | None = None,
) -> Lines:
    """Every row on an owner or a subject, as one JSON object to a line."""
    rows = caller.wf.export_data(owner=owner, subject=subject_of(subject_type, subject_id))
    rows = rows_for(caller, rows)

    def chunk() -> bytes:
        return b"".join(encode(row) + b"\n" for row in islice(rows, _LINES_AT_ONCE))

    def chunks(lines: bytes) -> Iterator[bytes]:
        while lines:
            yield lines
            lines = caller.wf.runtime.database.in_thread(chunk)

    return Lines(chunks(chunk()))  # the first is read now, while a refusal can still be sent


@router.post("/erase")
def erase(caller: Operator, body: Erase) -> Erased:
    """Cancels the active instances, and deletes for good what the export would give."""
    if body.subject is None:  # it would also lift the owner's pause
        caller.require_app_wide()
    return caller.wf.erase(user=caller.user, **dict(body))
