"""Pruning trees of instances: a root and all its descendants, or none of them.

Only a failed instance can come back to life. So one transaction locks a tree's failed members and
finds them unchanged, and those that it has no room to delete it seals. The rest can then go in as
many transactions as it takes, children first.
"""

from collections.abc import Iterator, Sequence

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from .batches import chunks, give_way
from .queries import ownership, pruning
from .queries.pruning import Horizon, Member
from .queries.selections import BATCH

Tree = list[Member]  # parents before their children

_STEPS_AT_ONCE = 5000


def ended_trees(tx: Transaction, horizon: Horizon, ids: Sequence[str]) -> list[Tree]:
    """The trees that are rooted among `ids`, and whose members are all old."""
    trees = {root.id: [root] for root in pruning.roots(tx, horizon, ids) if root.done_with}
    level = dict(trees)
    while level:
        parents, level = level, {}
        for some in chunks(list(parents), BATCH):
            for child in pruning.children(tx, horizon, some):
                tree = level[child.id] = parents[child.parent_id or ""]
                tree.append(child)
    return [tree for tree in trees.values() if all(member.done_with for member in tree)]


def delivered(tx: Transaction, trees: list[Tree], *, lock: bool = False) -> list[Tree]:
    ids = [member.id for tree in trees for member in tree]
    return _without(trees, pruning.awaiting_delivery(tx, ids, lock=lock))


def remove(runtime: Runtime, horizon: Horizon, trees: list[Tree]) -> int:
    """Gives the number of instances deleted."""
    with runtime.database.open() as tx:
        failed = failed_among([member for tree in trees for member in tree])
        changed = set(failed) - pruning.lock_unchanged(tx, horizon, failed)
        trees = delivered(tx, _without(trees, changed), lock=True)
        first, *rest = _batches([member for tree in trees for member in reversed(tree)])
        pruning.seal(tx, failed_among([member for batch in rest for member in batch]))
        deleted = ownership.delete_instances(tx, [member.id for member in first])
    for batch in rest:
        give_way(runtime)
        with runtime.database.open() as tx:
            deleted += ownership.delete_instances(tx, [member.id for member in batch])
    give_way(runtime)
    return deleted


def failed_among(members: list[Member]) -> list[str]:
    return [member.id for member in members if member.status == "failed"]


def _without(trees: list[Tree], held: set[str]) -> list[Tree]:
    return [tree for tree in trees if held.isdisjoint(member.id for member in tree)]


def _batches(members: list[Member]) -> Iterator[list[Member]]:
    """At least one, though it be empty."""
    batch: list[Member] = []
    steps = 0
    for member in members:
        if len(batch) == BATCH or steps >= _STEPS_AT_ONCE:
            yield batch
            batch, steps = [], 0
        batch.append(member)
        steps += member.steps
    yield batch
