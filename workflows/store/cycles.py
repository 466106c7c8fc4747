"""What is counted for definitions that start themselves, directly or through others.

Each row hangs on the instance that it last counted, and so is pruned and erased with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Column, Integer, Table, Text, bindparam, case, select

from ..db.rows import columns, each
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
    Column("counted_in", Integer, nullable=False, server_default="0"),  # the highest round
    Column("renewed", Integer, nullable=False, server_default="0"),  # of the counted
)
c = cycles.c
index("cycles_instance", c.instance_id)


class CycleRow(NamedTuple):
    id: str
    counted: int
    branched_in: int
    renewed: int


_RENEW = upsert(
    renewals, lambda insert: insert.on_conflict_do_nothing().returning(renewals.c.instance_id)
)
_BRANCHED = select(*columns(CycleRow, cycles)).where(among(c.id, texts("cycles")))

_round, _branch, _renewal, _allowed = (
    bindparam(name, type_=Integer) for name in ("round", "branch", "renewal", "allowed")
)
_latest = case((_round > c.counted_in, _round), else_=c.counted_in)
_excess = c.renewed - (_latest - c.counted_in) * _allowed
_COUNT = upsert(
    cycles,
    lambda insert: insert.values(
        counted=1, renewed=1, branched_in=_round, counted_in=_round
    ).on_conflict_do_update(
        index_elements=[c.id],
        set_={
            "instance_id": insert.excluded.instance_id,
            "counted": case((_excess > 0, c.counted + 1), else_=1),
            # A count begins with a renewal, or with a branch, whose cause has had its renewal.
            "renewed": case((_excess > 0, _excess + _renewal), else_=1),
            "branched_in": case((_branch > c.branched_in, _branch), else_=c.branched_in),
            "counted_in": _latest,
        },
    ),
)


class Counted(NamedTuple):
    """A new instance. One that neither renews nor branches is of another definition."""

    instance_id: str
    round: int
    renews: bool
    branches: bool


def renew(tx: Transaction, renewed_id: str, instance_id: str) -> bool:
    """False if another instance has renewed it already."""
    return bool(tx.rows(_RENEW(tx.dialect), renewed_id=renewed_id, instance_id=instance_id))


def branched(tx: Transaction, cycle_ids: Sequence[str]) -> list[CycleRow]:
    """The rows of those that have one, in the order of `cycle_ids`."""
    rows = each(CycleRow, tx.rows(_BRANCHED, cycles=list(cycle_ids)))
    return sorted(rows, key=lambda row: cycle_ids.index(row.id))


def has_renewal(tx: Transaction, instance_id: str) -> bool:
    """Whether it has renewed another instance, or been renewed."""
    either = (renewals.c.renewed_id == instance_id) | (renewals.c.instance_id == instance_id)
    return tx.run(select(renewals.c.renewed_id).where(either).limit(1)).first() is not None


def count(tx: Transaction, cycle_id: str, new: Counted, allowed: int) -> None:
    """Add one. Each new round takes off `allowed` renewals; with none left, the count restarts."""
    tx.rows(
        _COUNT(tx.dialect),
        id=cycle_id,
        instance_id=new.instance_id,
        round=new.round,
        branch=new.round if new.branches else 0,
        renewal=int(new.renews),
        allowed=allowed,
    )
