"""Telling a flow with no subject that works for one party from one that works for others too."""

from collections.abc import Callable
from typing import Any

from ...db.transaction import Transaction
from ...steps.emit import Emit
from ...store import cycles
from ...store.rows import subject_key
from .disclosures import KnownValues, events_of, instances_of
from .queries import provenance
from .queries.provenance import InstanceData


def is_shared(
    tx: Transaction,
    known: KnownValues,
    row: InstanceData,
    subject: str,
    is_theirs: Callable[[str], bool],
) -> bool:
    """When in doubt it is. `is_theirs` tells whether an event, by its id, is the party's own."""
    graph = known.graph(row.version_id)
    if graph.get("settings", {}).get("debounce"):  # a burst may have gathered others' events
        return True
    if _emits(graph, row.trigger.get("event")) or cycles.has_renewal(tx, row.id):
        return True  # it outlives whatever first started it
    for event in provenance.offered_to(tx, row.id):
        if event.subject not in ("", subject):
            return True
        if event.payload and event.cause_id != row.id and not is_theirs(event.id):
            return True
    started, emitted = provenance.caused_by(tx, [row.id])
    if any(event.subject not in ("", subject) for event in events_of(tx, emitted)):
        return True
    for other in instances_of(tx, started):
        if other.subject_id:
            if subject_key(other.subject_type, other.subject_id) != subject:
                return True
        elif other.awaited and is_shared(tx, known, other, subject, is_theirs):
            return True
    return False


def _emits(graph: dict[str, Any], event: str | None) -> bool:
    steps = (node for node in graph.get("nodes", ()) if node["type"] == Emit.key)
    return any(node["config"]["event"] == event for node in steps)
