"""The way that an instance has come."""

from sqlalchemy import bindparam, select

from ...db.transaction import Transaction
from ...store.tables import step_runs

r = step_runs.c

_TAKEN = (
    select(r.node, r.outcome)
    .where(r.instance_id == bindparam("instance"), r.outcome.is_not(None))
    .distinct()
)


def outcomes_taken(tx: Transaction, instance_id: str) -> dict[str, set[str]]:
    """By the id that each node had when it ran."""
    taken: dict[str, set[str]] = {}
    for row in tx.run(_TAKEN, instance=instance_id):
        taken.setdefault(row.node, set()).add(row.outcome)
    return taken
