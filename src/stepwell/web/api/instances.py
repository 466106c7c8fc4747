"""Reading instances."""

import asyncio
import time
from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from stepwell.workflows.engine.read.views import InstanceView
from stepwell.workflows.features.fanout.queries import ItemStatus
from stepwell.workflows.features.fanout.results import ChildResult

from ..callers import Caller, Viewer
from .filters import Filtered
from .paging import Page, Paging
from .routing import api_router
from .secrecy import each_hidden, graph_for, graph_of, hidden, instances_for, written_in
from .shapes import showing

router = api_router("instances", "/instances")
MAX_WAIT = 30


@showing("steps", "escalations", "path", "output")
@dataclass(frozen=True)
class InstanceDetail(InstanceView):
    """`graph` is that of its version."""

    graph: dict[str, Any]


@dataclass(frozen=True)
class Count:
    """With `more`, counting stopped at `count`."""

    count: int
    more: bool


@router.get("")
def list_instances(caller: Viewer, filter: Filtered, paging: Paging) -> Page[InstanceView]:
    """Newest first."""
    found = caller.wf.instances.list(
        limit=paging.size, before=paging.read_id(), **filter.keywords()
    )
    return paging.page(instances_for(caller, found), lambda each: each.id)


@router.get("/count")
def count_instances(
    caller: Viewer, filter: Filtered, up_to: Annotated[int, Query(ge=1, le=10**9)] = 10_000
) -> Count:
    count = caller.wf.instances.count(up_to=up_to + 1, **filter.keywords())
    return Count(min(count, up_to), count > up_to)


@router.get("/{id}")
def get_instance(caller: Viewer, id: str, steps: bool = True) -> InstanceDetail:
    """With `steps=false`, `steps`, `escalations`, `path`, `output` and `graph` are empty."""
    found = caller.wf.instances.get(id, steps=False)
    if steps:
        return _detail(caller, found)
    (shown,) = instances_for(caller, [found])
    values = {each.name: getattr(shown, each.name) for each in fields(shown)}
    values.update(_steps=list, _escalations=list)
    return InstanceDetail(**values, graph={})


@router.get("/{id}/wait")
async def wait_for_instance(
    caller: Viewer,
    request: Request,
    id: str,
    timeout: Annotated[float, Query(ge=0, le=MAX_WAIT)] = 10,
) -> InstanceDetail:
    """Answers once it has ended or, after `timeout` seconds, with the instance as it stands."""
    began, in_thread = time.monotonic(), caller.wf.runtime.database.in_thread
    look = partial(caller.wf.instances.get, id, steps=False)
    while True:  # no thread is held between two looks
        found = await run_in_threadpool(in_thread, look)
        waited = time.monotonic() - began
        if found.ended_at or waited >= timeout or await request.is_disconnected():
            detail: InstanceDetail = await run_in_threadpool(in_thread, _detail, caller, found)
            return detail
        await asyncio.sleep(min(max(waited / 4, 0.01), 0.5, timeout - waited))


@router.get("/{id}/children")
def list_children(caller: Viewer, id: str, paging: Paging) -> Page[InstanceView]:
    instances = caller.wf.instances
    parent = instances.get(id, steps=False)
    found = instances.list(parent=parent.id, limit=paging.size, before=paging.read_id())
    return paging.page(instances_for(caller, found), lambda each: each.id)


@router.get("/{id}/results")
def list_results(
    caller: Viewer,
    id: str,
    paging: Paging,
    node: str | None = None,
    visit: int | None = None,
    status: ItemStatus | None = None,
) -> Page[ChildResult]:
    """The items of a map or the branches of a parallel step; by default of the latest visit."""
    found = caller.wf.instances.results(
        id, node, visit=visit, status=status, after=paging.read(int), limit=paging.size
    )
    return paging.page(each_hidden(caller, found), lambda each: each.index)


def _detail(caller: Caller, found: InstanceView) -> InstanceDetail:
    graph = caller.wf.instances.graph(found.id)
    # Whose definition it is matters only to an owner's caller.
    app_wide = bool(caller.owner) and graph_of(caller, found._version_id)[1]
    # Fetched here, since the answer is written on the event loop.
    parts: list[Any] = [found, *found.steps, *found.escalations]
    shown, *runs = hidden(caller, parts, of_graph=written_in(caller, graph, app_wide=app_wide))
    steps, escalations = runs[: len(found.steps)], runs[len(found.steps) :]
    values = {each.name: getattr(shown, each.name) for each in fields(shown)}
    values |= {"_steps": lambda: steps, "_escalations": lambda: escalations}
    return InstanceDetail(**values, graph=graph_for(caller, graph, app_wide=app_wide))
