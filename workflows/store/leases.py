"""One lease for each worker process. A claim lasts while its worker's row exists."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, null, select, update

from ..db.rows import columns, each
from ..db.sql import NOW, among, upsert
from ..db.transaction import Transaction
from .tables import workers

w = workers.c


class LeaseRow(NamedTuple):
    id: str
    pid: int
    renewed_at: datetime
    interval_ms: int
    suspected_at: datetime | None
    now: datetime  # when it was read

    @property
    def is_fresh(self) -> bool:
        """Whether it had missed fewer than two renewals."""
        return self.now - self.renewed_at < timedelta(milliseconds=2 * self.interval_ms)


_RENEWED = {"renewed_at": NOW, "suspected_at": null()}
_RENEW = upsert(
    workers,
    lambda insert: insert.values(renewed_at=NOW).on_conflict_do_update(
        index_elements=[w.id], set_=_RENEWED
    ),
)
_UNLOCKED = select(w.id).with_for_update(skip_locked=True).correlate(None)
_ALL = select(*columns(LeaseRow, workers, now=NOW))


def renew(
    tx: Transaction, worker_id: str, *, supervisor: str | None, pid: int, interval: float
) -> None:
    values = {"id": worker_id, "pid": pid, "interval_ms": round(interval * 1000)}
    tx.run(_RENEW(tx.dialect), **values, keeper=supervisor)
    tx.now()


def kept_by(tx: Transaction, supervisor: str) -> list[LeaseRow]:
    return each(LeaseRow, tx.run(_ALL.where(w.keeper == supervisor)))


def fleet_is_live(tx: Transaction) -> bool:
    """Whether a process of a real worker holds a lease."""
    return any(row.is_fresh for row in each(LeaseRow, tx.run(_ALL.where(w.keeper.is_not(None)))))


def live_workers(tx: Transaction) -> int:
    """Each has a supervisor, which holds a lease under its own id."""
    return sum(row.is_fresh for row in each(LeaseRow, tx.run(_ALL.where(w.keeper == w.id))))


def _unlocked(wanted: ColumnElement[bool]) -> ColumnElement[bool]:
    return among(w.id, _UNLOCKED.where(wanted).scalar_subquery())


def vouch(tx: Transaction, worker_ids: list[str]) -> None:
    tx.run(update(workers).where(_unlocked(w.id.in_(worker_ids))).values(_RENEWED))


def end(tx: Transaction, worker_ids: list[str]) -> None:
    tx.run(delete(workers).where(_unlocked(w.id.in_(worker_ids))))


def expire(tx: Transaction) -> None:
    """End the leases that missed three renewals.

    The third is counted from when a sweep noticed the second, so after a stall of the database
    every worker still has one whole interval in which to renew.
    """
    for row in each(LeaseRow, tx.rows(_ALL)):
        unrenewed = _unlocked((w.id == row.id) & (w.renewed_at == row.renewed_at))
        if row.suspected_at is None:
            if not row.is_fresh:
                tx.run(update(workers).where(unrenewed).values(suspected_at=NOW))
        elif row.now - row.suspected_at >= timedelta(milliseconds=row.interval_ms):
            tx.run(delete(workers).where(unrenewed))
