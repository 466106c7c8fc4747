"""One repair for every instance that fits a filter, each in a transaction of its own."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..engine import operations
from ..engine.audit import By
from ..engine.runtime import Runtime
from ..engine.starts import unknown_definition
from ..language.errors import StepwellError, did_you_mean
from ..language.jsondata import shown
from ..store import definitions, history
from ..store.connect import DatabaseUnavailable
from ..store.instances import Instance
from ..store.transaction import Transaction
from .moves import Moved, Mover

Filter = Mapping[str, Any]
Action = Callable[[Transaction, Instance], Moved | bool | None]  # False: there was nothing to do
Progress = Callable[[int, int], object]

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
) -> Repaired:
    """Stopping halfway is harmless: running it again takes up the rest. `dry` rolls each back."""
    left = [(each, equal) for equal in filters for each in _matching(runtime, equal)]
    result, give_up = Repaired(len(left)), None
    while left:
        busy = []
        for index, (instance_id, equal) in enumerate(left):
            try:
                _repair_one(runtime, instance_id, equal, action, result, dry=dry)
            except StepwellError as error:
                passing = isinstance(error, DatabaseUnavailable)
                if error.code in _STOPPING or (passing and not getattr(error, "conflict", False)):
                    raise
                patient = not dry and (give_up is None or time.monotonic() < give_up)
                if patient and (passing or error.code == "instance_busy"):
                    busy.append((instance_id, equal))
                else:
                    result.refused[instance_id] = error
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


def _repair_one(
    runtime: Runtime,
    instance_id: str,
    equal: Filter,
    action: Action,
    result: Repaired,
    *,
    dry: bool,
) -> None:
    with suppress(_Undo), runtime.database.open() as tx:
        instance = operations.lock(runtime, tx, instance_id)
        fits = history.ids(tx, {**equal, "id": instance_id}, after=None, limit=1)
        outcome = action(tx, instance) if fits else False
        if dry:
            raise _Undo
    if outcome is not False:
        result.done.append(instance_id)
    if isinstance(outcome, Moved):
        result.moves.append(outcome)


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
