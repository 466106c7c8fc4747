"""The instance that gathers a burst of events. It holds the burst's digest as its key."""

from typing import Any

from sqlalchemy import Row, bindparam, func, null, update

from ..db.sql import NOW, STAMP
from ..db.transaction import Transaction
from .tables import instances

i = instances.c

_theirs = update(instances).where(i.digest == bindparam("burst"))
_gathering = (
    (i.step_type == "trigger") & i.started_at.is_(None) & (func.coalesce(i.due_at, NOW) > NOW)
)
# It counts as created by the last event, so that none of its waits takes one of the burst.
_LOCK = (
    _theirs.where(_gathering)
    .values(created_at=STAMP, sent_at=null())
    .returning(i.id, i.mark, i.version_id)
)
_CLOSE = _theirs.where(~_gathering).values(digest=null())


def lock_open(tx: Transaction, burst: str) -> Row[Any] | None:
    """Its `id`, `version_id` and start as `mark`. One whose time has come gives up the digest."""
    tx.atomic()
    found = tx.run(_LOCK, burst=burst).first()
    if found is None:
        tx.run(_CLOSE, burst=burst)
    return found


def extend(tx: Transaction, burst: str, **values: Any) -> None:
    tx.run(_theirs, burst=burst, **values)
