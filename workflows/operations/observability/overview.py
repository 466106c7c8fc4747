"""How the work has gone lately, and where it stands."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ...db.transaction import Transaction
from ...engine.read.views import OVERDUE_AFTER, InstanceView, view
from ...engine.runtime import Runtime
from ...store import history
from .queries import overview as sums
from .queries.overview import Equal, FailureCount

LISTED = 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Throughput:
    """What began and ended from `at` until the next one's `at`."""

    at: datetime
    started: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0


@dataclass(frozen=True, slots=True)
class Totals:
    """`running` and `waiting` are of now; the others ended so within the period."""

    running: int = 0
    waiting: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0


@dataclass(frozen=True, slots=True)
class FailureGroup:
    """`message` is that of the instance `example`."""

    definition: str
    node: str
    code: str
    message: str
    count: int
    latest: datetime
    example: str


@dataclass(frozen=True, slots=True)
class Backlog:
    """What waits in a queue for a worker."""

    queue: str
    count: int
    oldest: datetime


@dataclass(frozen=True, slots=True)
class Overview:
    """A failed instance that has been retried no longer counts as failed."""

    since: datetime
    now: datetime
    totals: Totals
    throughput: list[Throughput]
    definitions: dict[str, Totals]
    failures: list[FailureGroup]
    backlog: list[Backlog]
    overdue: int
    longest_overdue: list[InstanceView]


def overview(
    runtime: Runtime, tx: Transaction, equal: Equal, width: timedelta, buckets: int
) -> Overview:
    """Buckets begin at whole multiples of their width, so a chart does not shift as it is read."""
    now = tx.now()
    last = now - (now - _EPOCH) % width
    starts = [last - back * width for back in reversed(range(buckets))]
    since, late = starts[0], now - OVERDUE_AFTER
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for definition, phase, count in sums.by_definition(tx, equal, since):
        counts[definition]["running" if phase == "claimed" else phase] += count
    waiting = _instances(runtime, tx, sums.longest_overdue(tx, equal, late, LISTED))
    return Overview(
        since=since,
        now=now,
        totals=Totals(**sum(counts.values(), Counter())),
        throughput=_throughput(tx, equal, starts),
        definitions={key: Totals(**counts[key]) for key in sorted(counts)},
        failures=_failures(runtime, tx, sums.failures(tx, equal, since, LISTED)),
        backlog=[Backlog(row.queue, row.size, row.oldest) for row in sums.backlog(tx, equal, now)],
        overdue=sums.overdue(tx, equal, late),
        longest_overdue=list(waiting.values()),
    )


def _throughput(tx: Transaction, equal: Equal, starts: list[datetime]) -> list[Throughput]:
    counts: list[dict[str, int]] = [{} for _ in starts]
    for bucket, count in sums.started(tx, equal, starts):
        counts[bucket]["started"] = count
    for bucket, status, count in sums.ended(tx, equal, starts):
        counts[bucket][status] = count
    return [Throughput(at, **each) for at, each in zip(starts, counts, strict=True)]


def _failures(runtime: Runtime, tx: Transaction, groups: list[FailureCount]) -> list[FailureGroup]:
    examples = _instances(runtime, tx, [row.example for row in groups])
    return [
        FailureGroup(r.definition, r.node, why.code, why.message, r.size, r.latest, r.example)
        for r in groups
        if r.example in examples and (why := examples[r.example].failure)  # unless just retried
    ]


def _instances(runtime: Runtime, tx: Transaction, ids: list[str]) -> dict[str, InstanceView]:
    """In the order of `ids`."""
    rows = history.find(tx, {"ids": ids}, limit=len(ids)) if ids else []
    return {row.id: view(runtime, row) for row in sorted(rows, key=lambda row: ids.index(row.id))}
