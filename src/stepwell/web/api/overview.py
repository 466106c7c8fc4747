"""The overview, and the audit log."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from fastapi import Query

from stepwell.workflows.engine.audit import AuditEntry
from stepwell.workflows.observability.overview import Overview

from ..callers import Viewer
from .paging import Page, Paging
from .routing import api_router
from .secrecy import each_hidden

router = api_router("overview")


@router.get("/overview")
def get_overview(
    caller: Viewer,
    hours: Annotated[int, Query(ge=1, le=31 * 24)] = 24,
    buckets: int = 24,
    definition: str | None = None,
    owner: str | None = None,
) -> Overview:
    period = timedelta(hours=hours)
    found = caller.wf.overview(period, buckets=buckets, definition=definition, owner=owner)
    late = each_hidden(caller, found.longest_overdue, "input", "trigger")
    return replace(found, longest_overdue=late)


@router.get("/audit")
def list_audit(
    caller: Viewer,
    paging: Paging,
    instance: str | None = None,
    definition: str | None = None,
    action: str | None = None,
    user: str | None = None,
    owner: str | None = None,
) -> Page[AuditEntry]:
    """What was done by hand, newest first."""
    found = caller.wf.audit.list(
        instance=instance,
        definition=definition,
        action=action,
        user=user,
        owner=owner,
        limit=paging.size,
        before=paging.cursor,
    )
    return paging.page(found, lambda each: each.id)
