"""Repairing one instance, or many."""

from dataclasses import dataclass
from typing import Any

from stepwell.workflows.engine.state.operations import Children
from stepwell.workflows.operations.repair.bulk import Repaired
from stepwell.workflows.operations.repair.moves import Moved

from ..callers import Caller, Operator
from .bodies import NO_REASON, Object, Reason
from .filters import InstanceFilter
from .routing import api_router

router = api_router("repairs")


class Cancel(Reason):
    children: Children = "awaited"


class Skip(Reason):
    outcome: str | None = None
    output: Object | None = None


class SkipOne(Skip):
    """With `node`, only that step is skipped."""

    node: str | None = None


class Move(Reason):
    """`to` is by default the published version. `mapping` renames nodes."""

    to: int | None = None
    mapping: dict[str, str] | None = None
    dry: bool = False


class Bulk(Reason):
    """Takes the instances that fit `filter` and, if they are given, are among `ids`."""

    filter: InstanceFilter = InstanceFilter()
    ids: list[str] | None = None
    dry: bool = False


class BulkCancel(Bulk, Cancel):
    pass


class BulkSkip(Bulk, Skip):
    """The filter needs `definition` and `node`."""


class BulkMove(Bulk, Move):
    """The filter needs `definition`. Without `partial`, none moves unless all can."""

    partial: bool = False


@dataclass(frozen=True)
class Changed:
    changed: bool


@dataclass(frozen=True)
class MoveResult:
    """`moved` is null if it was on that version already."""

    moved: Moved | None


_CANCEL, _SKIP, _MOVE = Cancel(), SkipOne(), Move()


@router.post("/instances/{id}/cancel")
def cancel_instance(caller: Operator, id: str, body: Cancel = _CANCEL) -> None:
    caller.wf.instances.cancel(id, user=caller.user, **dict(body))


@router.post("/instances/{id}/retry")
def retry_instance(caller: Operator, id: str, body: Reason = NO_REASON) -> None:
    caller.wf.instances.retry(id, user=caller.user, **dict(body))


@router.post("/instances/{id}/pause")
def pause_instance(caller: Operator, id: str, body: Reason = NO_REASON) -> Changed:
    return Changed(caller.wf.instances.pause(id, user=caller.user, **dict(body)))


@router.post("/instances/{id}/resume")
def resume_instance(caller: Operator, id: str, body: Reason = NO_REASON) -> Changed:
    return Changed(caller.wf.instances.resume(id, user=caller.user, **dict(body)))


@router.post("/instances/{id}/skip")
def skip_step(caller: Operator, id: str, body: SkipOne = _SKIP) -> None:
    caller.wf.instances.skip(id, user=caller.user, **dict(body))


@router.post("/instances/{id}/move")
def move_instance(caller: Operator, id: str, body: Move = _MOVE) -> MoveResult:
    return MoveResult(caller.wf.instances.move(id, user=caller.user, **dict(body)))


@router.post("/bulk/cancel")
def bulk_cancel(caller: Operator, body: BulkCancel) -> Repaired:
    return caller.wf.instances.bulk.cancel(**_options(caller, body))


@router.post("/bulk/retry")
def bulk_retry(caller: Operator, body: Bulk) -> Repaired:
    return caller.wf.instances.bulk.retry(**_options(caller, body))


@router.post("/bulk/pause")
def bulk_pause(caller: Operator, body: Bulk) -> Repaired:
    return caller.wf.instances.bulk.pause(**_options(caller, body))


@router.post("/bulk/resume")
def bulk_resume(caller: Operator, body: Bulk) -> Repaired:
    return caller.wf.instances.bulk.resume(**_options(caller, body))


@router.post("/bulk/skip")
def bulk_skip(caller: Operator, body: BulkSkip) -> Repaired:
    return caller.wf.instances.bulk.skip(**_options(caller, body))


@router.post("/bulk/move")
def bulk_move(caller: Operator, body: BulkMove) -> Repaired:
    return caller.wf.instances.bulk.move(**_options(caller, body))


def _options(caller: Caller, body: Bulk) -> dict[str, Any]:
    given = {name: value for name, value in body if name != "filter"}
    return given | body.filter.keywords() | {"user": caller.user}
