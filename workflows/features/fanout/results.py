"""What became of a visit's items: in the step's output, and page by page."""

from dataclasses import dataclass
from typing import Any

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...language.jsondata import plain_object, printable
from ...store.rows import Failure
from . import queries
from .queries import FanOut, ItemStatus

_FAILURES_SHOWN = 10


@dataclass(frozen=True, slots=True)
class ChildResult:
    """A map's item, or a branch with its `name`. A child that did not start has no id."""

    index: int
    name: str | None
    item: Any
    status: ItemStatus
    instance_id: str | None
    output: dict[str, Any] | None
    failure: Failure | None


def page(
    tx: Transaction, fan_out: FanOut, status: str | None, after: int, limit: int
) -> list[ChildResult]:
    names = fan_out.plan.names
    return [
        ChildResult(
            row.position,
            names[row.position] if names else None,
            row.item,
            row.status,
            row.child_id,
            row.output,
            row.failure,
        )
        for row in queries.page(tx, fan_out, status, after, limit)
    ]


def output(tx: Transaction, fan_out: FanOut, max_bytes: int) -> dict[str, Any]:
    results, names = _results(tx, fan_out, max_bytes), fan_out.plan.names
    failed = page(tx, fan_out, "failed", -1, _FAILURES_SHOWN) if fan_out.failed else []
    told = {
        "results": results,
        "truncated": results is None,
        "count": fan_out.total,
        "completed": fan_out.completed,
        "failed": fan_out.failed,
        "failures": [
            {
                **({"name": each.name} if names else {"index": each.index}),
                "instance": each.instance_id,
                "code": each.failure.code,
                "message": brief(each.failure),
            }
            for each in failed
            if each.failure
        ],
    }
    if names and fan_out.plan.first_wins:
        told["first"] = None if fan_out.winner is None else names[fan_out.winner]
    return told


def brief(failure: Failure) -> str:
    return printable(failure.message, 300)


def _results(tx: Transaction, fan_out: FanOut, max_bytes: int) -> Any:
    """All of them or None, since a part could be mistaken for the whole."""
    if fan_out.result_bytes > max_bytes:
        return None
    outputs, names = queries.outputs(tx, fan_out), fan_out.plan.names
    results = dict(zip(names, outputs, strict=True)) if names else outputs
    try:
        return plain_object({"results": results}, "output", "invalid_output", max_bytes)["results"]
    except StepwellError:  # too large after all, or nested too deeply
        return None
