"""Lower bounds for the scans that look for work, so that they pass over what is long done.

While any session holds an old snapshot, PostgreSQL keeps every dead index entry, and a scan from
the start of an index reads them all again. So each scan begins at a floor: the time of its oldest
live row, or else now. A process finds the next floor by going on from the last.
Without such a snapshot there are no floors: a scan that meets a dead entry lets PostgreSQL drop it.

That is sound because no statement writes such a time in its own past (`not_past`). Only a
transaction that commits late puts rows below a floor, so when one ends, the search goes back to
when it began. A rare search from the start finds whatever else has happened, such as a manual edit.
"""

import threading
import time
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    bindparam,
    cast,
    exc,
    func,
    literal_column,
    select,
    text,
    true,
)

from ..db.sql import NOW, Instant, fixed
from ..db.transaction import Transaction
from .permits import permits
from .tables import EXPIRING, READY, UNMATCHED, UNSENT, events, instances, outbox

BEGINNING = datetime(1, 1, 2, tzinfo=UTC)

_SLACK = timedelta(seconds=0.5)  # from a statement's start until its transaction has an id
_FULL_SEARCH_SHARE = 1 / 10_000  # of the time
_LONGEST_PAUSE = 300.0  # seconds between two searches from the start
_HORIZON_INTERVAL = 3.0  # seconds; a snapshot that lasts from one check to the next is old
_OLD_AT_ONCE = 2000  # transactions


class Scan(Enum):
    UNSENT = auto()
    READY = auto()
    CLAIMS = auto()
    DEADLINES = auto()
    PERMITS = auto()
    EVENTS = auto()
    OUTBOX = auto()
    OUTBOX_CLAIMS = auto()


i, o = instances.c, outbox.c

# Each scan's time column and condition, as an index has them.
_INDEXES: dict[Scan, list[tuple[ColumnElement[datetime], ColumnElement[bool]]]] = {
    Scan.UNSENT: [(i.due_at, UNSENT)],
    Scan.READY: [(i.due_at, READY), (i.due_at, UNSENT)],  # a visit that is sent keeps its time
    Scan.CLAIMS: [(i.claimed_at, i.worker_id.is_not(None))],
    Scan.DEADLINES: [(i.expires_at, EXPIRING)],
    Scan.PERMITS: [(permits.c.expires_at, true())],
    Scan.EVENTS: [(events.c.created_at, UNMATCHED)],
    Scan.OUTBOX: [(o.due_at, true())],
    Scan.OUTBOX_CLAIMS: [(o.claimed_at, o.worker_id.is_not(None))],
}


@cache
def _search(scans: tuple[Scan, ...]) -> Select[Any]:
    def floor(scan: Scan) -> ColumnElement[datetime]:
        start = bindparam(scan.name, type_=Instant())
        oldest = (
            select(column).where(live, column.between(start, NOW)).order_by(column).limit(fixed(1))
            for column, live in _INDEXES[scan]
        )
        return func.least(NOW, *(each.scalar_subquery() for each in oldest), type_=Instant())

    return select(
        NOW.label("now"),
        func.pg_postmaster_start_time().label("server"),
        cast(func.pg_current_snapshot(), Text).label("snapshot"),
        literal_column("age(pg_snapshot_xmax(pg_current_snapshot())::xid)").label("later"),
        *(floor(scan).label(scan.name) for scan in scans),
    )


class _Found(NamedTuple):
    now: datetime
    server: datetime  # when it started
    open_transactions: set[int]
    floors: dict[Scan, datetime]


def _find(tx: Transaction, starts: dict[Scan, datetime]) -> _Found:
    given = {scan.name: start for scan, start in starts.items()}
    now, server, snapshot, later, *floors = tx.rows(_search(tuple(starts)), **given)[0]
    # A snapshot lists the open transactions only up to the last that has ended.
    _, first_later, listed = snapshot.split(":")
    ids = {int(each) for each in listed.split(",") if each}
    ids.update(range(int(first_later), int(first_later) + later))
    return _Found(now, server, ids, dict(zip(starts, floors, strict=True)))


_HORIZON = text("""
SELECT pg_snapshot_xmax(s)::text::bigint AS newest, greatest(
  age(pg_snapshot_xmin(s)::xid),
  (SELECT max(age(xmin)) FROM pg_replication_slots),
  (SELECT max(age(backend_xmin)) FROM pg_stat_activity
   WHERE datname IS NULL OR datname = current_database())
) - age(pg_snapshot_xmax(s)::xid) AS behind
FROM pg_current_snapshot() s
""")


class _Horizon:
    """Whether anything on the server holds an old snapshot."""

    def __init__(self) -> None:
        self._is_old = False
        self._newest = 0  # transaction id, at the last check
        self._checked_at = float("-inf")

    def is_old(self, tx: Transaction) -> bool:
        if time.monotonic() - self._checked_at >= _HORIZON_INTERVAL:
            try:
                row = tx.run(_HORIZON).one()
                newest, behind = row.newest, row.behind
                self._is_old = behind >= _OLD_AT_ONCE or newest - behind < self._newest
                self._newest = newest
            except exc.DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) != "42501":  # the views have been revoked
                    raise
            self._checked_at = time.monotonic()
        return self._is_old


def pause_after(seconds: float) -> float:
    """Until the next search from the start, after one that took so long."""
    return min(seconds / _FULL_SEARCH_SHARE, _LONGEST_PAUSE)


class Floors:
    """What one process knows. With no old snapshot, or on a virtual clock, all are `BEGINNING`."""

    def __init__(self, *scans: Scan) -> None:
        self._floors = dict.fromkeys(scans, BEGINNING)
        self._horizon = _Horizon()
        self._last: _Found | None = None
        self._began: dict[int, datetime] = {}  # the earliest that each open transaction can have
        self._since = BEGINNING  # where the next search begins at the latest
        self._refreshed_at = self._full_search_at = float("-inf")
        self._lock = threading.Lock()

    def __getitem__(self, scan: Scan) -> datetime:
        return self._floors[scan]

    def is_newer_than(self, seconds: float) -> bool:
        return time.monotonic() - self._refreshed_at < seconds

    def refresh(self, tx: Transaction) -> None:
        """Afterwards no row that had committed before the call is below its floor."""
        with self._lock:
            if tx.dialect == "postgresql" and tx.clock.virtual is None and self._horizon.is_old(tx):
                self._advance(tx)
            else:
                self._floors, self._last = dict.fromkeys(self._floors, BEGINNING), None
            self._refreshed_at = time.monotonic()

    def _advance(self, tx: Transaction) -> None:
        last = self._last
        is_full = last is None or time.monotonic() >= self._full_search_at
        since = BEGINNING if is_full else self._since
        found = self._search_from(tx, since)
        if last and found.server == last.server and found.now >= last.now:
            known, unseen_since = self._began, last.now - _SLACK
            ended = (known[each] for each in known.keys() - found.open_transactions)
            earliest = min(ended, default=since)
        else:  # a failover, or a clock that was set back
            known, unseen_since, earliest = {}, BEGINNING, BEGINNING
        floors = self._search_from(tx, earliest).floors if earliest < since else found.floors
        self._floors, self._last = floors, found
        self._began = {each: known.get(each, unseen_since) for each in found.open_transactions}
        # Those that are new will probably end soon, and so need no second search.
        are_new = found.open_transactions - known.keys()
        self._since = unseen_since if are_new else found.now - _SLACK

    def _search_from(self, tx: Transaction, since: datetime) -> _Found:
        started = time.monotonic()
        found = _find(tx, {scan: min(floor, since) for scan, floor in self._floors.items()})
        if since == BEGINNING:
            self._full_search_at = started + pause_after(time.monotonic() - started)
        return found
