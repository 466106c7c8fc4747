"""Which stored events some instance might still take."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Row

from ...db.transaction import Transaction
from ...engine.runtime import Runtime, UnreadableVersion
from ...language.cycles import reached
from ...steps.host import HostStep
from ...store import pruning

_ANY = "*"


class Takers:
    """The active and the failed instances, but for those in `gone`.

    Marks only move forward, and a new instance takes nothing from before its start, so what is
    spent now stays spent.
    """

    def __init__(self, runtime: Runtime, tx: Transaction, gone: Sequence[str]) -> None:
        ahead = cache(lambda version_id, node: _events_ahead(runtime, tx, version_id, node))
        self._marks: dict[tuple[str, str], datetime] = {}
        for row in pruning.earliest_marks(tx, gone):
            for name in ahead(row.version_id, row.node):
                key = (row.owner, name)
                self._marks[key] = min(row.mark, self._marks.get(key, row.mark))

    def may_take(self, event: Row[Any]) -> bool:
        marks = (self._marks.get((event.owner, name)) for name in (event.name, _ANY))
        return any(mark and mark < event.committed_by for mark in marks)


def _events_ahead(runtime: Runtime, tx: Transaction, version_id: str, node_id: str) -> set[str]:
    """The names that may be waited for from this node on. A host step may ask for any."""
    try:
        nodes = runtime.program(tx, version_id).graph.nodes
    except UnreadableVersion:
        return {_ANY}
    links = {node.id: node.edges.values() for node in nodes.values()}
    names = set()
    for node in map(nodes.__getitem__, {node_id, *reached(links, [node_id])}):
        step = runtime.catalogue.get(node.type)
        if step is None or isinstance(step, HostStep):
            names.add(_ANY)
        else:
            names.update(step.events(node.config))
    return names
