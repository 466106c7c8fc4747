"""The statements by which any table of deliveries keeps track of attempts."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import Table, bindparam, null, select, update

from ....db.rows import columns, first
from ....db.sql import NOW, among
from ....db.transaction import Transaction

AFRESH = {"status": "pending", "attempts": 0, "next_attempt_at": NOW, "waits_for": null()}


class Queued(Struct, frozen=True):
    """A delivery as it was read. Its `turn` is a version, which each change of plan raises."""

    id: str
    owner: str
    turn: int


class Progress:
    """A change to a `delivery` is made only if its turn is still the one that was read."""

    def __init__(self, table: Table) -> None:
        d = table.c
        in_turn = update(table).where(d.id == bindparam("delivery"), d.turn == bindparam("in_turn"))
        oldest = select(d.id).where(d.waits_for == bindparam("destination")).order_by(d.id).limit(1)
        unlocked = oldest.with_for_update(key_share=True, skip_locked=True).correlate(None)
        self._begin = in_turn.values(attempts=d.attempts + 1, waits_for=null()).returning(
            d.attempts
        )
        self._pass = in_turn.values(turn=d.turn + 1)
        self._wake_oldest = (
            update(table)
            .where(among(d.id, unlocked.scalar_subquery()))
            .values(turn=d.turn + 1, waits_for=null())
            .returning(*columns(Queued, table))
        )

    def begin(self, tx: Transaction, delivery: Queued) -> int | None:
        """Counted before it is made, so that an attempt which kills its worker counts too."""
        return tx.run(self._begin, delivery=delivery.id, in_turn=delivery.turn).scalar()

    def wait(self, tx: Transaction, delivery: Queued, destination: str, until: datetime) -> bool:
        return self._next_turn(tx, delivery, waits_for=destination, next_attempt_at=until)

    def settle(
        self, tx: Transaction, delivery: Queued, status: str, attempts: int, at: datetime | None
    ) -> bool:
        return self._next_turn(tx, delivery, status=status, attempts=attempts, next_attempt_at=at)

    def wake_oldest(self, tx: Transaction, destination: str, at: datetime) -> Queued | None:
        """Take the destination's oldest delivery off its waiting list, in a new turn."""
        return first(Queued, tx.run(self._wake_oldest, destination=destination, next_attempt_at=at))

    def _next_turn(self, tx: Transaction, delivery: Queued, **values: Any) -> bool:
        changed = tx.run(self._pass, delivery=delivery.id, in_turn=delivery.turn, **values)
        return changed.rowcount == 1
