"""The database's id. It is a row, so a replica or a restored backup has the same."""

from sqlalchemy import select

from ..db.sql import upsert
from ..db.transaction import Transaction
from .keys import new_id
from .tables import identity

_NAME = "database"
_READ = select(identity.c.id).where(identity.c.name == _NAME)
_OFFER = upsert(identity, lambda insert: insert.on_conflict_do_nothing())


def read(tx: Transaction) -> str | None:
    """None until a worker has run."""
    return tx.run(_READ).scalar()


def establish(tx: Transaction) -> str:
    """Of workers that start at once, all get the first one's."""
    while (found := read(tx)) is None:
        tx.run(_OFFER(tx.dialect), name=_NAME, id=new_id())
    return found
