"""What a step and an instance cost PostgreSQL: processor time, WAL and space."""

import psutil

from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import BenchmarkError
from . import cpu, flows
from .site import Site, scaled, site_on

FEW, MANY = 1, 11  # host steps an instance
# The step type, the instances and the worker's threads, whose steps share commits.
CASES = {
    "Empty, 100 threads": (flows.QUICK, 2000, 100),
    "Empty, one thread": (flows.QUICK, 300, 1),
    "1 KB output, 100 threads": (flows.WORDY, 2000, 100),
}
_SIZE = "select sum(pg_total_relation_size(relid)) from pg_stat_user_tables"
_WAL = "select pg_current_wal_lsn() - '0/0'"


def cost(site: Site, worker: psutil.Process, key: str, count: int) -> list[float]:
    """Of one instance: microseconds, bytes of WAL, and bytes of space before and after a vacuum."""
    site.database.execute("truncate stepwell_instances cascade")
    site.database.execute("checkpoint")
    size, wal, seconds = site.value(_SIZE), site.value(_WAL), cpu.seconds_of_database(site)
    worker.suspend()  # so that every slot has work, however slowly the starts come
    try:
        for _ in range(count):
            site.start(key)
    finally:
        worker.resume()
    site.wait_for_the_end()
    site.wait_until(lambda: not site.broker.llen("stepwell"), "the broker did not drain")
    totals = [(cpu.seconds_of_database(site) - seconds) * 1e6, site.value(_WAL) - wal]
    totals.append(site.value(_SIZE) - size)
    site.database.execute("vacuum full stepwell_instances, stepwell_step_runs")
    totals.append(site.value(_SIZE) - size)
    completed = site.value("select count(*) from stepwell_instances where status = 'completed'")
    if completed != count:
        raise BenchmarkError(f"{completed} of {count} instances of {key} completed")
    return [float(total) / count for total in totals]


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    """The difference between two lengths gives the step; the rest is the instance's own."""
    print("| Steps | Instances | Each | CPU, µs | WAL, bytes | Space, bytes | Compacted, bytes |")
    print("|---|---|---|---|---|---|---|")
    for name, (step_type, instances, threads) in CASES.items():
        with site_on(postgres, broker) as site, site.serving(threads=threads) as worker:
            count = scaled(instances, scale)
            keys = [site.publish(flows.straight(steps, step_type)) for steps in (FEW, MANY)]
            site.wf.start_many([{"definition": key} for key in keys] * 8)
            site.wait_for_the_end()
            few, many = (cost(site, worker, key, count) for key in keys)
            step = [(b - a) / (MANY - FEW) for a, b in zip(few, many, strict=True)]
            instance = [a - FEW * each for a, each in zip(few, step, strict=True)]
            for unit, figures in (("step", step), ("instance", instance)):
                cells = " | ".join(f"{figure:,.0f}" for figure in figures)
                print(f"| {name} | {count:,} | {unit} | {cells} |", flush=True)
    return []
