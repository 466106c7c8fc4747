"""Pausing instances, and finding those that a pause has held."""

from sqlalchemy import bindparam, null, select, update

from ..db.sql import NOW
from ..db.transaction import Transaction
from .instances import ACTIVE
from .tables import HAS_OWNER, instances

i = instances.c

_ONE = update(instances).where(i.id == bindparam("instance"))
_PAUSE = _ONE.where(i.paused_at.is_(None)).values(paused_at=NOW)
_RESUME = _ONE.where(i.paused_at.is_not(None)).values(paused_at=null())


def set_paused(tx: Transaction, instance_id: str, paused: bool) -> bool:
    """False if it was so already."""
    return tx.run(_PAUSE if paused else _RESUME, instance=instance_id).rowcount == 1


def held(tx: Transaction, *, owner: str = "", definition: str = "") -> list[str]:
    """Those that a worker has put to sleep, or may be about to."""
    whose = (HAS_OWNER, i.owner == owner) if owner else (i.definition == definition,)
    asleep = i.stalled_since.is_not(None) | i.token.is_not(None)
    return list(tx.run(select(i.id).where(*whose, ACTIVE, asleep)).scalars())
