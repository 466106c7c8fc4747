"""One repair for every instance that fits a filter, each in a transaction of its own."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...engine.start.starts import unknown_definition
from ...engine.state import operations
from ...language.arguments import Progress
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...store import definitions, history, instances
from ...store.instances import Instance
from .moves import Moved, Mover

Filter = Mapping[str, Any]
Outcome = Moved | bool | None  # False: there was nothing to do
Action = Callable[[Transaction, Instance], Outcome]

PATIENCE = 10.0  # seconds for which instances in a worker's hands are tried again
_PAGE = 1000
# These are faults of the request, and would only be repeated for each instance.
_STOPPING = ("unknown_version", "invalid_mapping")


@dataclass(slots=True)
class Repaired:
    """An instance that is in neither `done` nor `refused` needed nothing, or no longer fitted."""

    matched: int = 0
    done: list[str] = field(default_factory=list)
    refused: dict[str, StepwellError] = field(default_factory=dict)
    moves: list[Moved] = field(default_factory=list)


class _Undo(Exception):
    pass


def repair(
    runtime: Runtime,
    filters: Sequence[Filter],
    action: Action,
    *,
    dry: bool,
    progress: Progress | None,
    only_reads: bool = False,
) -> Repaired:
    """Stopping halfway is harmless: running it again takes up the rest. `dry` rolls each back."""
    fits = [(equal, history.Fit(equal)) for equal in filters]
    left = [(each, fit) for equal, fit in fits for each in _matching(runtime, equal)]
    result, give_up = Repaired(len(left)), None
    while left:
        busy = []
        for index, (instance_id, fit) in enumerate(left):
            try:
                outcome = _look_at_one(runtime, instance_id, fit, action) if only_reads else None
                if outcome is None:
                    outcome = _repair_one(runtime, instance_id, fit, action, dry=dry)
            except StepwellError as error:
                transient = isinstance(error, DatabaseUnavailable)
                if error.code in _STOPPING or (transient and not getattr(error, "conflict", False)):
                    raise
                patient = not dry and (give_up is None or time.monotonic() < give_up)
                if patient and (transient or error.code == "instance_busy"):
                    busy.append((instance_id, fit))
                else:
                    result.refused[instance_id] = error
            else:
                if outcome is not False:
                    result.done.append(instance_id)
                if isinstance(outcome, Moved):
                    result.moves.append(outcome)
            if progress:
                progress(result.matched - len(left) + index + 1 - len(busy), result.matched)
        left, give_up = busy, give_up or time.monotonic() + PATIENCE
        time.sleep(0.02 if left else 0)
    return result


def _matching(runtime: Runtime, equal: Filter) -> Iterator[str]:
    after = None
    while True:
        with runtime.database.open() as tx:
            page = history.ids(tx, equal, after=after, limit=_PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1]


def _look_at_one(runtime: Runtime, instance_id: str, fit: history.Fit, action: Action) -> Outcome:
    """Without a lock. None for a refusal, which may only be due to the instance going on."""
    with runtime.database.open() as tx, suppress(StepwellError):
        instance = operations.find(tx, instance_id, None)
        return action(tx, instance) if fit(tx, instance_id) else False
    return None


def _repair_one(
    runtime: Runtime, instance_id: str, fit: history.Fit, action: Action, *, dry: bool
) -> Outcome:
    with suppress(_Undo), runtime.database.open() as tx:
        # Only a failed instance needs another lock first, and so a reading before it.
        locked = None if fit.can_have_failed else instances.lock(tx, instance_id)
        instance = locked or operations.lock(runtime, tx, instance_id)
        outcome = action(tx, instance) if fit(tx, instance_id) else False
        if dry:
            raise _Undo
    return outcome


def move(
    runtime: Runtime,
    filters: Sequence[Filter],
    mover: Mover,
    by: By,
    *,
    dry: bool,
    partial: bool,
    progress: Progress | None,
) -> Repaired:
    """Unless `partial`, none moves if the preview finds one that cannot."""
    if dry or not partial:
        preview = repair(
            runtime,
            filters,
            lambda tx, each: mover.preview(tx, each) or False,
            dry=True,
            progress=progress,
            only_reads=True,
        )
        if dry:
            return preview
        if preview.refused:
            first = next(iter(preview.refused.values()))
            raise StepwellError(
                first.code,
                f"{len(preview.refused)} of {preview.matched} instances cannot move, so none was;"
                f" {first.message}",
                {"refused": {key: error.message for key, error in preview.refused.items()}},
            )
    return repair(
        runtime,
        filters,
        lambda tx, each: mover.move(tx, each, by) or False,
        dry=False,
        progress=progress,
    )


def check_names(tx: Transaction, equal: Filter) -> None:
    """A misspelt definition or node would otherwise pass for one with nothing to repair."""
    key, owner = equal["definition"], equal.get("owner")
    graphs = definitions.graphs_with_key(tx, key, owner)
    if not graphs:
        raise unknown_definition(tx, key, owner or "")
    nodes = {node["id"] for graph in graphs for node in graph["nodes"]}
    if (node := equal.get("node")) not in (None, *nodes):
        message = f"no version of {key} has a node {shown(node)}{did_you_mean(node, nodes)}"
        raise StepwellError("invalid_argument", message)
