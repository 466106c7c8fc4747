"""One owner's instance behind another's backlog, of timers or of starts."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

from stepwell import Workflows
from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import BenchmarkError
from . import flows
from .site import ANY_RUN, Site, scaled, site_on
from .timers import set_timers, warm_up

BACKLOG = 50_000
MUST, AIM = 2, 0.5  # seconds
GIVE_UP = 10  # seconds after the last arrival
ARRIVALS = (1, 1.43, 1.86, 2.29, 2.72, 3.15, 3.58)  # seconds; out of step with the sweep
LEAST_BACKLOG = 0.25  # the share that must be left for an arrival to count
PRODUCERS = 3
NOISY = "noisy"

_LEFT = """
select count(*) from stepwell_instances where owner = %s and (ended_at is null or ended_at > %s)
"""
_ENDED = "select id, status from stepwell_instances where id = any(%s) and ended_at is not null"


@dataclass
class Arrival:
    """An instance of an owner who has no other."""

    at: datetime
    id: str | None = None
    ended: datetime | None = None  # when that was seen


def arrivals_after(beginning: datetime, scale: float) -> list[Arrival]:
    return [Arrival(beginning + timedelta(seconds=each * min(scale, 1))) for each in ARRIVALS]


def watch(site: Site, key: str, arrivals: list[Arrival]) -> None:
    """Start those that have no instance yet, each at its time, and note when each has ended."""
    give_up = arrivals[-1].at + timedelta(seconds=GIVE_UP)

    def look() -> bool:
        for number, each in enumerate(arrivals):
            if each.id is None and each.at <= (now := site.now()):
                each.at, each.id = now, site.start(key, owner=f"quiet{number}")
        pending = {each.id: each for each in arrivals if each.id and not each.ended}
        ended = site.database.execute(_ENDED, [list(pending)]).fetchall()
        now = site.now()
        for instance_id, status in ended:
            if status != "completed":
                raise BenchmarkError(f"{instance_id} is {status}")
            pending[instance_id].ended = now
        return all(each.ended for each in arrivals) or now > give_up

    site.wait_until(look, "the watch did not end")


def judge(site: Site, arrivals: list[Arrival], backlog: int, of: str) -> Verdict:
    now, counted = site.now(), []
    print(f"\nBehind {backlog:,} {of}:\n")
    print("| Backlog as it arrived | Backlog as it ended | Seconds |\n|---|---|---|")
    for each in arrivals:
        until = each.ended or now
        seconds = (until - each.at).total_seconds()
        before, after = (site.value(_LEFT, NOISY, at) for at in (each.at, until))
        shown = f"{seconds:.2f}" if each.ended else f"over {seconds:.0f}"
        if before >= backlog * LEAST_BACKLOG:
            counted.append((seconds, shown))
        else:
            shown += " (not counted)"
        print(f"| {before:,} | {after:,} | {shown} |", flush=True)
    if len(counted) < 3:
        raise BenchmarkError(f"the backlog of {of} drained before three instances had arrived")
    worst, shown = max(counted)
    work = f"One owner's instance behind another's {backlog:,} {of}, worst of {len(counted)}"
    return Verdict(work, f"{MUST} s", f"{AIM} s", f"{shown} s", worst <= MUST, worst <= AIM)


def behind_timers(site: Site, backlog: int, scale: float) -> Verdict:
    key = site.publish(flows.timer(steps_after=1))
    with site.serving():
        warm_up(site, key)
        due = set_timers(site, key, backlog, NOISY)
        arrivals = arrivals_after(due, scale)
        for number, each in enumerate(arrivals):
            each.id = site.start(key, input={"at": each.at.isoformat()}, owner=f"quiet{number}")
        time.sleep(max((due - site.now()).total_seconds(), 0))
        watch(site, key, arrivals)
        return judge(site, arrivals, backlog, "timers")


def _produce(url: str, broker_url: str, key: str, count: int) -> None:
    wf = Workflows(database_url=url, broker_url=broker_url)
    flows.register_steps(wf)
    for _ in range(count):
        wf.start(key, owner=NOISY)
    wf.close()


def start_backlog(site: Site, key: str, backlog: int) -> None:
    """With one call for each instance, so that the broker holds what it would in production."""
    shares = [len(range(n, backlog, PRODUCERS)) for n in range(PRODUCERS)]
    with ProcessPoolExecutor(PRODUCERS, multiprocessing.get_context("spawn")) as pool:
        for done in [pool.submit(_produce, site.url, site.broker_url, key, n) for n in shares]:
            done.result()
    site.database.execute("analyze")


def behind_starts(site: Site, backlog: int, scale: float, step_type: str) -> Verdict:
    key = site.publish(flows.straight(1, step_type))
    start_backlog(site, key, backlog)
    print(f"\nThe broker holds {site.broker.llen('stepwell'):,} messages.")
    with site.serving():
        site.wait_until(lambda: site.value(ANY_RUN), "the worker ran nothing")
        arrivals = arrivals_after(site.now(), scale)
        watch(site, key, arrivals)
        sleep = flows.SLEEPS.get(step_type)
        step = f"a {sleep * 1000:.0f} ms step" if sleep else "a quick step"
        return judge(site, arrivals, backlog, f"starts of {step}")


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    backlog = scaled(BACKLOG, scale)
    with site_on(postgres, broker) as site:
        timers = behind_timers(site, backlog, scale)
    with site_on(postgres, broker) as site:
        quick = behind_starts(site, backlog, scale, flows.QUICK)
    with site_on(postgres, broker) as site:
        slow = behind_starts(site, backlog, scale, flows.SLOW)
    return [timers, quick, slow]
