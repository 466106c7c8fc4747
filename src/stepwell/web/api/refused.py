"""Work that is kept because it could not be done."""

from datetime import datetime
from typing import TYPE_CHECKING, cast

from stepwell.workflows.engine.read.undone import FailingDelivery, Refusal
from stepwell.workflows.engine.start.emits import Emitted
from stepwell.workflows.engine.start.starts import Started

from ..callers import Operator
from .bodies import instant_text, read_instant
from .paging import Page, Paging
from .routing import api_router

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

router = api_router("refused")


@router.get("/refused")
def list_refused(caller: Operator, paging: Paging) -> Page[Refusal]:
    """Start, emit and signal messages, newest first."""
    found = caller.wf.refused.list(limit=paging.size, before=paging.read(_place))
    return paging.page(found, lambda each: f"{instant_text(each.refused_at)}_{each.id}")


@router.post("/refused/{id}/resend")
def resend_refused(caller: Operator, id: str) -> Started | Emitted:
    return caller.wf.refused.resend(id)


@router.delete("/refused/{id}")
def discard_refused(caller: Operator, id: str) -> None:
    caller.wf.refused.discard(id)


@router.get("/outbox/failing")
def list_failing(caller: Operator, paging: Paging) -> Page[FailingDelivery]:
    """Listeners, cancel hooks and schedule slots that raised and will be tried again."""
    caller.require_app_wide()
    found = cast("Workflows", caller.wf).outbox.failing(limit=paging.size, after=paging.read(int))
    return paging.page(found, lambda each: each.id)


def _place(cursor: str) -> tuple[datetime, str]:
    at, id = cursor.split("_", 1)
    return read_instant(at), id
