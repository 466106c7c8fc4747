"""The instance that gathers a burst of events. It holds the burst's digest as its key."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, null, update

from ..db.rows import columns, first
from ..db.sql import NOW, STAMP
from ..db.transaction import Transaction
from .tables import instances

i = instances.c


class OpenBurst(NamedTuple):
    id: str  # of its instance
    version_id: str
    began_at: datetime


_theirs = update(instances).where(i.digest == bindparam("burst"))
_gathering = (
    (i.step_type == "trigger") & i.started_at.is_(None) & (func.coalesce(i.due_at, NOW) > NOW)
)
# It counts as created by the last event, so that none of its waits takes one of the burst.
_LOCK = (
    _theirs.where(_gathering)
    .values(created_at=STAMP, sent_at=null())
    .returning(*columns(OpenBurst, instances, began_at=i.mark))
)
_CLOSE = _theirs.where(~_gathering).values(digest=null())


def lock_open(tx: Transaction, burst: str) -> OpenBurst | None:
    """A burst whose time has come gives up the digest."""
    tx.atomic()
    found = first(OpenBurst, tx.run(_LOCK, burst=burst))
    if found is None:
        tx.run(_CLOSE, burst=burst)
    return found


def extend(tx: Transaction, burst: str, **values: Any) -> None:
    tx.run(_theirs, burst=burst, **values)
