"""What a new instance or event records of its cause, and the limits on chains of causes.

A cycle is a definition that is among its own causes. The first instance of its definition that an
instance causes is its renewal, and any further one is a branch. Renewals alone cannot multiply, so
a cycle's instances are counted only while it branches. Nor can branches that nothing renews, so
the count stands only while renewals keep pace with it. Other workflows run no statement here.
"""

from collections.abc import Collection

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...store import cycles
from ...store.keys import digest
from ...store.rows import Ancestor, Lineage, Link, Provenance, relayed
from ..runtime import CAUSE, Runtime

BRANCHING = "branching_exceeded"
ROUNDS_COUNTED = 10  # from a branch on, since each may cause many instances before the next
RENEWALS_ALLOWED = 10  # in each round; a cycle that keeps within them is counted afresh


def provenance(cause: Ancestor | None, subject: str, owner: str, about: str = "") -> Provenance:
    """For one that is given data. `about` is the subject of the event that brings it."""
    source = source_owner = None
    if about and about != subject:
        source = digest(about)
    elif cause:
        source = digest(cause.subject) if cause.subject else relayed(cause.source)
    if cause:
        inherited = None if cause.subject else relayed(cause.source_owner)
        source_owner = inherited or (digest(cause.owner) if cause.owner else None)
    return Provenance(
        cause.id if cause else None, _unless_own(source, subject), _unless_own(source_owner, owner)
    )


def _unless_own(source: str | None, own: str) -> str | None:
    return source if source and relayed(source) != relayed(digest(own)) else None


def next_in_chain(runtime: Runtime, what: str) -> int:
    """The chain depth of a start or an event that the running handler or listener causes."""
    chain = CAUSE.get().chain + 1
    if chain > runtime.settings.max_chain_depth:
        raise StepwellError(
            "chain_depth_exceeded",
            f"{what} would be link {chain} in a chain of instances and events that cause one"
            f" another; the limit is {runtime.settings.max_chain_depth} (STEPWELL_MAX_CHAIN_DEPTH)",
        )
    return chain


def descend(cause: Ancestor | None, definition: str, instance_id: str, first_id: str) -> Lineage:
    """The lineage of a new instance. A cycle that begins with it will be known by `first_id`."""
    before = _lineage(cause)
    for place, link in enumerate(before.path):
        if link.definition == definition:
            closed = tuple(each.definition for each in before.path[place + 1 :])
            path = (*before.path[:place], Link(definition, instance_id, link.cycle_id))
            return Lineage(path, tuple(dict.fromkeys(before.closed + closed)), before.round + 1)
    path = (*before.path, Link(definition, instance_id, first_id))
    return Lineage(path, before.closed, before.round)


def recurring(cause: Ancestor | None, definitions: Collection[str]) -> str | None:
    """One of these definitions that is among the causes already."""
    lineage = _lineage(cause)
    seen = (*(link.definition for link in lineage.path), *lineage.closed)
    return next((each for each in seen if each in definitions), None)


def check_branching(
    runtime: Runtime, tx: Transaction, cause: Ancestor | None, definition: str
) -> None:
    """At the limit even renewals are refused, or all the branches so far would run on for ever."""
    limit = runtime.settings.max_branching
    branched = cycles.branched(tx, [link.cycle_id for link in _lineage(cause).path])
    if any(cycle.counted >= limit and cycle.renewed > 1 for cycle in branched):
        raise StepwellError(
            BRANCHING,
            f"{definition} is among its own causes and has multiplied to the limit of {limit}"
            " instances (STEPWELL_MAX_BRANCHING); let each instance start it again at most once",
        )


def count(tx: Transaction, cause: Ancestor | None, lineage: Lineage) -> None:
    """Count a new instance of a cycle: in the outermost that is branching, so none multiply."""
    path, new = _lineage(cause).path, lineage.path[-1]
    earlier = next((link for link in path if link.definition == new.definition), None)
    renews = earlier is not None and cycles.renew(tx, earlier.instance_id, new.instance_id)
    branches = earlier is not None and not renews
    branching = (
        cycle.id
        for cycle in cycles.branched(tx, [link.cycle_id for link in path])
        if lineage.round < cycle.branched_in + ROUNDS_COUNTED
    )
    if cycle_id := next(branching, new.cycle_id if branches else None):
        counted = cycles.Counted(new.instance_id, lineage.round, renews, branches)
        cycles.count(tx, cycle_id, counted, RENEWALS_ALLOWED)


def _lineage(cause: Ancestor | None) -> Lineage:
    if cause is None:
        return Lineage(())
    return cause.lineage or Lineage((Link(cause.definition, cause.id, cause.id),))
