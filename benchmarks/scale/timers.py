"""A great many delays that fall due at one instant."""

import time
from datetime import datetime, timedelta

from tests.support.filling import copy_instance
from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import BenchmarkError
from . import flows
from .site import ANY_RUN, Site, scaled, site_on

TIMERS = 100_000
_FORGET = "delete from stepwell_instances; delete from stepwell_step_runs"
MUST, AIM = 100, 30  # seconds
COPIES_A_SECOND = 10_000  # a first guess

_FIRED = """
select count(*), count(distinct instance_id), count(*) filter (where status = 'completed'),
    min(finished_at)
from stepwell_step_runs where node = 'pause'
"""


def set_timers(site: Site, key: str, count: int, owner: str | None = None) -> datetime:
    """Copy a waiting instance, and give the time at which all are due: a second or more ahead."""
    lead = 3 + count / COPIES_A_SECOND
    while True:
        due = site.now().replace(microsecond=0) + timedelta(seconds=round(lead))
        model = site.start(key, input={"at": due.isoformat()}, owner=owner)
        site.wait_until(
            lambda: site.value(ANY_RUN),
            "the first instance did not run",
        )
        if site.now() < due - timedelta(seconds=1):
            site.wait_for_status(model, "waiting")
            copy_instance(site.wf, model, count - 1)
            site.database.execute("analyze")
            if site.now() < due - timedelta(seconds=1):
                return due
        site.database.execute(_FORGET)
        lead *= 2


def warm_up(site: Site, key: str) -> None:
    """A few timers, which end only once both the worker and beat are up."""
    for _ in range(10):
        site.start(key, input={"at": (site.now() + timedelta(seconds=0.3)).isoformat()})
    site.wait_for_the_end()
    site.database.execute(_FORGET)


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    count = scaled(TIMERS, scale)
    with site_on(postgres, broker) as site, site.serving():
        key = site.publish(flows.timer(steps_after=0))
        warm_up(site, key)
        due = set_timers(site, key, count)
        time.sleep(max((due - site.now()).total_seconds(), 0))
        site.wait_for_the_end(patience=5 * MUST)
        seconds = (site.now() - due).total_seconds()
        *fired, first = site.row(_FIRED)
        ended = site.value("select count(*) from stepwell_instances where status = 'completed'")
        left = site.broker.llen("stepwell")
    if {*fired, ended} != {count}:
        raise BenchmarkError(
            f"of {count} timers, {fired[1]} fired, in {fired[0]} runs of which {fired[2]}"
            f" completed, and {ended} instances completed"
        )
    if first < due:
        raise BenchmarkError(f"a timer due at {due} fired at {first}")
    print(
        f"{count:,} timers fired once each and none early: the first after"
        f" {(first - due).total_seconds():.2f} s and all within {seconds:.1f} s,"
        f" {count / seconds:,.0f} a second. {left:,} messages were left in the broker."
    )
    work = f"{count:,} timers due at once, all fired"
    measured = f"{seconds:.1f} s"
    return [Verdict(work, f"{MUST} s", f"{AIM} s", measured, seconds <= MUST, seconds <= AIM)]
