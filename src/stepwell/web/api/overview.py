"""The overview."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from fastapi import Query

from stepwell.workflows.operations.observability.overview import Overview

from ..callers import Viewer
from .routing import api_router
from .secrecy import failure_groups_for, instances_for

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
    late = instances_for(caller, found.longest_overdue)
    return replace(found, longest_overdue=late, failures=failure_groups_for(caller, found.failures))
