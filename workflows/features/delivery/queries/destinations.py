"""Which endpoints and channels are taken or resting. One is locked before any other row."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Text, bindparam, delete, func, update

from ....db.rows import columns, one
from ....db.sql import NOW, upsert
from ....db.transaction import Transaction
from ..tables import destinations

d = destinations.c


class Destination(NamedTuple):
    claim: str | None
    claimed_until: datetime | None
    rests_until: datetime | None
    now: datetime


_THIS = d.name == bindparam("destination")
_LOCK = upsert(
    destinations,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[d.name], set_={"claim": d.claim}
    ).returning(*columns(Destination, destinations, now=NOW)),
)
_CHANGE = update(destinations).where(_THIS)
_RELEASE = _CHANGE.values(claim=func.nullif(d.claim, bindparam("mine", type_=Text))).returning(
    d.claim, d.claimed_until, NOW.label("now")
)
_REMOVE = delete(destinations).where(_THIS)


def lock(tx: Transaction, name: str) -> Destination:
    return one(Destination, tx.run(_LOCK(tx.dialect), name=name))


def claim(tx: Transaction, name: str, claim: str, until: datetime) -> None:
    tx.run(_CHANGE, destination=name, claim=claim, claimed_until=until)


def release(tx: Transaction, name: str, claim: str, rests_until: datetime | None) -> bool:
    """Whether it is free now: a claim that ran out may have passed to another attempt."""
    row = tx.run(_RELEASE, destination=name, mine=claim, rests_until=rests_until).first()
    return row is not None and (row.claim is None or row.claimed_until <= row.now)


def remove(tx: Transaction, name: str) -> None:
    tx.run(_REMOVE, destination=name)
