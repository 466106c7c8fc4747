"""Locks for a transition: on a kept record, or on a row that stands for an adapter's record."""

from sqlalchemy import bindparam, delete, select, update

from ...db.sql import upsert
from ...db.transaction import Transaction
from ...store.tables import records
from .tables import moves

m = moves.c

_LOCK = upsert(
    moves,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[m.state], set_={"mover": m.mover}
    ).returning(m.mover),
)
_NOTE = update(moves).where(m.state == bindparam("key"))
_FORGET = delete(moves).where(m.state == bindparam("key"))
_LOCK_RECORD = (
    select(records.c.id)
    .where(records.c.type == bindparam("type"), records.c.id == bindparam("id"))
    .with_for_update()
)


def lock(tx: Transaction, key: str) -> str:
    """Lock the state that `key` names. Gives the visit noted as its mover, or ""."""
    tx.atomic()
    mover: str = tx.run(_LOCK(tx.dialect), state=key, mover="").scalar_one()
    return mover


def note(tx: Transaction, key: str, mover: str) -> None:
    """After `lock`. With "" no row is left."""
    if mover:
        tx.run(_NOTE, key=key, mover=mover)
    else:
        tx.run(_FORGET, key=key)


def lock_record(tx: Transaction, record_type: str, record_id: str) -> None:
    """Unlike `records.lock`, this does not bring a deleted record back."""
    tx.run(_LOCK_RECORD, type=record_type, id=record_id).all()
