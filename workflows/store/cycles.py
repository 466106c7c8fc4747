"""What is counted for definitions that start themselves, directly or through others.

Each row hangs on the instance that it last counted, and so is pruned and erased with it.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Integer, Row, Table, Text, bindparam, case, select

from ..db.sql import among, texts, upsert
from ..db.transaction import Transaction
from .tables import index, instance_column, metadata, required

# The first instance of its own definition that an instance has caused.
renewals = Table(
    "stepwell_renewals",
    metadata,
    Column("renewed_id", Text, primary_key=True),
    instance_column(),
)
index("renewals_instance", renewals.c.instance_id)

# A cycle has a row here once it has branched.
cycles = Table(
    "stepwell_cycles",
    metadata,
    Column("id", Text, primary_key=True),  # of the instance or the event that it began with
    instance_column(),
    required("counted", Integer),
    required("branched_in", Integer),  # the highest round with a branch
)
c = cycles.c
index("cycles_instance", c.instance_id)

_RENEW = upsert(
    renewals, lambda insert: insert.on_conflict_do_nothing().returning(renewals.c.instance_id)
)
_BRANCHED = select(cycles).where(among(c.id, texts("cycles")))

_round = bindparam("round", type_=Integer)
_latest = case((_round > c.branched_in, _round), else_=c.branched_in)
_left = c.counted - (_latest - c.branched_in) * bindparam("refund", type_=Integer)
_COUNT = upsert(
    cycles,
    lambda insert: insert.values(counted=1, branched_in=_round).on_conflict_do_update(
        index_elements=[c.id],
        set_={
            "instance_id": insert.excluded.instance_id,
            "counted": case((_left > 0, _left), else_=0) + 1,
            "branched_in": _latest,
        },
    ),
)


def renew(tx: Transaction, renewed_id: str, instance_id: str) -> bool:
    """False if another instance has renewed it already."""
    return bool(tx.rows(_RENEW(tx.dialect), renewed_id=renewed_id, instance_id=instance_id))


def branched(tx: Transaction, cycle_ids: Sequence[str]) -> list[Row[Any]]:
    """The rows of those that have one, in the order of `cycle_ids`."""
    rows = tx.rows(_BRANCHED, cycles=list(cycle_ids))
    return sorted(rows, key=lambda row: cycle_ids.index(row.id))


def count(tx: Transaction, cycle_id: str, instance_id: str, branched_in: int, refund: int) -> None:
    """Add one, after taking off `refund` for each round by which `branched_in` advances."""
    values = {"id": cycle_id, "instance_id": instance_id, "round": branched_in, "refund": refund}
    tx.rows(_COUNT(tx.dialect), **values)
