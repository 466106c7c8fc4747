"""Reading a definition's versions: how two differ, and where the instances of one are."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...store import definitions
from ...store.definitions import DefinitionRow
from . import editing, files
from .diff import Diff, compare

Side = int | str | Mapping[str, Any] | os.PathLike[str] | None


@dataclass(frozen=True, slots=True)
class NodeCount:
    node: str
    running: int = 0
    waiting: int = 0
    failed: int = 0


@dataclass(frozen=True, slots=True)
class Overlay:
    version: int
    total: int
    nodes: list[NodeCount]


def diff(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, before: Side, after: Side
) -> Diff:
    """`after` is by default the latest version, and `before` the one that it follows."""

    def side(which: Side) -> tuple[int | None, Any]:
        if isinstance(which, Mapping | os.PathLike):
            loaded = files.load_one(which, runtime.settings)
            graph = loaded.require().graph
            loaded.require_structure(graph, runtime.settings)
            return None, graph
        version = editing.version(tx, definition, which)
        return version.number, version.graph

    to, new = side(definitions.latest_version(tx, definition.id).number if after is None else after)
    from_, old = side(max(to - 1, 1) if before is None and to else before)
    return compare((from_, to), old, new)


def overlay(
    tx: Transaction, definition: DefinitionRow, which: object, owner: str | None = None
) -> Overlay:
    """With `owner`, of only that owner's instances."""
    version = editing.version(tx, definition, which)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for node, status, count in definitions.instances_by_node(tx, version.id, owner):
        counts[node][status] += count
    nodes = [NodeCount(node, **counts[node]) for node in sorted(counts)]
    return Overlay(version.number, sum(each.total() for each in counts.values()), nodes)
