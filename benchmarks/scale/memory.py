"""The memory of one pool process as it runs a great many steps."""

from statistics import linear_regression
from typing import NamedTuple

import psutil

from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import STEPS, BenchmarkError
from . import flows
from .site import ANY_ACTIVE, ANY_RUN, Site, scaled, site_on

INSTANCES, LAPS = 1000, 100  # with ten host steps a lap, a million
MUST, AIM = 150, 100  # MB
WARM_UP = 0.2  # the share of the steps that the trend leaves out
FLAT = 1.0  # MB by which the trend may rise over the rest
MB = 1e6

_POOL = "select array_agg(distinct pid) from stepwell_workers where id != keeper"


class Sample(NamedTuple):
    visits: int
    rss: float
    pss: float
    uss: float


def sample_to_the_end(site: Site, process: psutil.Process, poll: float) -> list[Sample]:
    samples = []

    def sample() -> bool:
        active = site.value(ANY_ACTIVE)
        try:
            memory = process.memory_full_info()
        except psutil.NoSuchProcess:
            raise BenchmarkError("the pool process was replaced") from None
        visits = site.value("select sum(steps) from stepwell_instances")
        shared = getattr(memory, "pss", float("nan"))  # only Linux has it
        samples.append(Sample(visits, memory.rss / MB, shared / MB, memory.uss / MB))
        return not active

    site.wait_until(sample, "the instances did not end", poll, patience=3600)
    return samples


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    instances = scaled(INSTANCES, scale)
    with site_on(postgres, broker, max_steps=2000) as site, site.serving(processes=1) as worker:
        key = site.publish(flows.looping(LAPS, STEPS))
        site.wf.start_many([{"definition": key}] * instances)
        site.wait_until(lambda: site.value(ANY_RUN), "the worker ran nothing")
        process = psutil.Process(site.value(_POOL)[0])
        samples = sample_to_the_end(site, process, poll=min(max(scale / 2, 0.05), 0.5))
        main = worker.memory_info().rss / MB
        pids = site.value(_POOL)
        steps = site.value(
            "select count(*) from stepwell_step_runs where step_type = %s", flows.QUICK
        )
    if pids != [process.pid] or steps != instances * LAPS * STEPS:
        raise BenchmarkError(f"{steps:,} steps were run, by the processes {pids}")

    print("| Visits | RSS, MB | PSS, MB | USS, MB |\n|---|---|---|---|")
    for place in sorted({(len(samples) - 1) * tenth // 10 for tenth in range(11)}):
        each = samples[place]
        print(f"| {each.visits:,} | {each.rss:.1f} | {each.pss:.1f} | {each.uss:.1f} |")
    print(f"\nThe worker's main process ended with an RSS of {main:.1f} MB.")

    warm = [each for each in samples if each.visits >= samples[-1].visits * WARM_UP]
    slope, _ = linear_regression([each.visits for each in warm], [each.rss for each in warm])
    rise, peak = slope * (warm[-1].visits - warm[0].visits), max(each.rss for each in samples)
    flat = rise <= FLAT
    work = f"Memory of a worker process, flat over {steps:,} steps"
    measured = f"{peak:.0f} MB at most, {'flat' if flat else 'rising'} ({rise:+.1f} MB)"
    met = (flat and peak <= limit for limit in (MUST, AIM))
    return [Verdict(work, f"{MUST} MB", f"{AIM} MB", measured, *met)]
