"""Giving a trace to an instance that was started without one."""

from sqlalchemy import bindparam, update

from ....db.sql import among
from ....db.transaction import Transaction
from ....store.instances import UNLOCKED
from ....store.tables import instances

i = instances.c

_untraced = UNLOCKED.where(i.id == bindparam("instance"), i.trace.is_(None))
_ADOPT = update(instances).where(among(i.id, _untraced.scalar_subquery()))


def adopt(tx: Transaction, instance_id: str, trace: str) -> None:
    tx.run(_ADOPT, instance=instance_id, trace=trace)
