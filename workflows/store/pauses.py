"""Pausing instances, and finding those that a pause has held."""

from sqlalchemy import select, update

from .instances import ACTIVE
from .sql import NOW
from .tables import HAS_OWNER, instances
from .transaction import Transaction

i = instances.c


def set_paused(tx: Transaction, instance_id: str, paused: bool) -> bool:
    """False if it was so already."""
    other = i.paused_at.is_(None) if paused else i.paused_at.is_not(None)
    change = update(instances).where(i.id == instance_id, other)
    return tx.run(change.values(paused_at=NOW if paused else None)).rowcount == 1


def held(tx: Transaction, *, owner: str = "", definition: str = "") -> list[str]:
    """Those that a worker has put to sleep, or may be about to."""
    whose = (HAS_OWNER, i.owner == owner) if owner else (i.definition == definition,)
    asleep = i.stalled_since.is_not(None) | i.token.is_not(None)
    return list(tx.run(select(i.id).where(*whose, ACTIVE, asleep)).scalars())
