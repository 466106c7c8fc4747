"""When the fleet last did something that it does from time to time, such as sweeping."""

from datetime import datetime, timedelta

from sqlalchemy import bindparam, select

from ..db.sql import NOW, Instant, upsert
from ..db.transaction import Transaction
from .tables import last_runs

c = last_runs.c

SLOTS_WAITED = "slots_waited"  # a process had no slot free, and its processor mostly idle

_since = bindparam("since", type_=Instant())
_TAKE = upsert(
    last_runs,
    lambda insert: (
        insert.values(at=NOW)
        .on_conflict_do_update(
            index_elements=[c.name],
            set_={"at": insert.excluded.at},
            where=(c.at <= _since) | (c.at > insert.excluded.at),  # or the clock was set back
        )
        .returning(c.name)
    ),
)


def take(tx: Transaction, name: str, interval: timedelta) -> bool:
    """Note that it is done now, unless it was within `interval`. Of rivals, one gets True."""
    tx.atomic()  # so that a sweep gives up at a rival's lock
    return bool(tx.run(_TAKE(tx.dialect), name=name, since=tx.now() - interval).all())


def last_done(tx: Transaction, name: str) -> datetime | None:
    return tx.run(select(c.at).where(c.name == name)).scalar()
