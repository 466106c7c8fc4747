"""The fleet's metrics as Prometheus reads them, all from the database."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...store import leases
from . import counting
from .counting import BUCKETS, Increments
from .pending_counts import PendingCounts
from .queries import counts, gauges

_COUNTERS = {
    counting.STEPS: ("steps", "Attempts that ended.", "step_type", "result"),
    counting.STEP_FAILURES: ("step_failures", "Attempts that failed.", "step_type", "code"),
    counting.STARTED: ("instances_started", "Instances that passed their trigger."),
    counting.ENDED: ("instances_ended", "Instances that ended.", "result"),
    counting.INSTANCE_FAILURES: ("instance_failures", "Instances that failed.", "code"),
}


class Metrics(Collector):
    """With `tolerant`, a database that cannot be read gives only `stepwell_up 0`."""

    def __init__(self, runtime: Runtime, *, tolerant: bool) -> None:
        self._runtime, self._tolerant = runtime, tolerant

    def text(self) -> str:
        return generate_latest(self).decode()

    def describe(self) -> list[Metric]:
        """Without this, registering it would query the database."""
        return []

    def collect(self) -> list[Metric]:
        self._runtime.local(PendingCounts).flush()
        try:
            with self._runtime.database.open() as tx:
                totals = counting.totals(counts.read(tx))
                return [_up(True), *_counters(totals), _durations(totals), *self._gauges(tx)]
        except StepwellError:
            if not self._tolerant:
                raise
            return [_up(False)]

    def _gauges(self, tx: Transaction) -> Iterator[Metric]:
        backlogs = {row.queue: row for row in gauges.backlogs(tx)}
        timers, deliveries = gauges.overdue(tx), gauges.deliveries(tx)
        now = tx.now()

        def age(oldest: datetime | None) -> float:
            return max((now - (oldest or now)).total_seconds(), 0)

        idle = dict.fromkeys(self._runtime.queues(), 0.0)
        sizes = idle | {queue: row.size for queue, row in backlogs.items()}
        ages = idle | {queue: age(row.oldest) for queue, row in backlogs.items()}
        yield _by("backlog", "Visits that wait for a worker.", "queue", sizes)
        yield _by("backlog_age_seconds", "How long the oldest has been due.", "queue", ages)
        yield _by("instances_active", "Instances that have not ended.", "definition", _active(tx))
        for name, about, value in (
            ("timers_overdue", "Timers, retries and starts that await a sweep.", timers.size),
            ("timer_lag_seconds", "How long the oldest has been due.", age(timers.oldest)),
            ("outbox_backlog", "Deliveries that wait for a worker.", deliveries.size),
            ("outbox_age_seconds", "How long the oldest has been due.", age(deliveries.oldest)),
            ("outbox_failing", "Deliveries that raised.", gauges.failing_deliveries(tx)),
            ("workers", "Workers that are alive.", leases.live_workers(tx)),
        ):
            yield GaugeMetricFamily(f"stepwell_{name}", about, value)


def _up(is_up: bool) -> Metric:
    return GaugeMetricFamily("stepwell_up", "Whether the database could be read.", int(is_up))


def _by(name: str, about: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"stepwell_{name}", about, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family


def _active(tx: Transaction) -> dict[str, float]:
    """The busiest definitions keep their names."""
    active: Counter[str] = Counter()
    admitted: set[str] = set()
    for row in sorted(gauges.active(tx), key=lambda row: -row.size):
        active[counting.admit(row.definition, admitted, counting.MOST_DEFINITIONS)] += row.size
    return dict(active)


def _counters(totals: Increments) -> Iterator[Metric]:
    for key, (name, about, *labels) in _COUNTERS.items():
        family = CounterMetricFamily(f"stepwell_{name}", about, labels=["definition", *labels])
        for series in sorted(series for series in totals if series[0] == key):
            family.add_metric(series[1:], totals[series])
        yield family


def _durations(totals: Increments) -> Metric:
    family = HistogramMetricFamily(
        "stepwell_step_duration_seconds",
        "From an attempt's start to its end, with any wait.",
        labels=["step_type"],
    )
    bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
    for step_type in sorted(series[1] for series in totals if series[0] == counting.SECONDS):
        sizes = (totals[counting.DURATIONS, step_type, place] for place in range(len(bounds)))
        buckets = list(zip(bounds, accumulate(sizes), strict=True))
        family.add_metric([step_type], buckets, totals[counting.SECONDS, step_type])
    return family
