"""Which owners are paused."""

from sqlalchemy import bindparam, delete, select

from ..db.sql import upsert
from ..db.transaction import Transaction
from .tables import paused_owners

_NAMED = paused_owners.c.owner == bindparam("owner")
_FIND = select(paused_owners).where(_NAMED)
_PAUSE = upsert(paused_owners, lambda insert: insert.on_conflict_do_nothing())


def is_paused(tx: Transaction, owner: str) -> bool:
    return bool(tx.rows(_FIND, owner=owner))


def pause(tx: Transaction, owner: str) -> None:
    tx.run(_PAUSE(tx.dialect), owner=owner)


def resume(tx: Transaction, owner: str) -> None:
    tx.run(delete(paused_owners).where(_NAMED), owner=owner)
