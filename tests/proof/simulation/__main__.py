"""Runs many seeds and reports what happened in them, or replays one."""

import argparse
import gc
import json
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing import get_context
from random import Random

from tests.proof.simulation import flows
from tests.proof.simulation.run import Simulation
from tests.support.servers import Postgres

_COMMAND = "python -m tests.proof.simulation"


@contextmanager
def _simulation(database):
    if database == "postgres":
        with Postgres(durable=False) as server, closing(Simulation(server.url)) as simulation:
            yield simulation
    else:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Simulation(f"sqlite:///{folder}/simulation.db")) as simulation,
        ):
            yield simulation


def _run(database, seeds):
    failed, counts = [], defaultdict(Counter)
    with _simulation(database) as simulation:
        gc.freeze()
        gc.set_threshold(20_000)
        for done, seed in enumerate(seeds, 1):
            try:
                result = simulation.run(seed)
            except Exception as error:
                raise RuntimeError(f"the seed {seed} could not be judged") from error
            for name, each in result.counts.items():
                counts[name] += each
            if result.violations:
                failed.append(seed)
                print(f"{_COMMAND} --database {database} --replay {seed}")
                print(*(f"  {each}" for each in result.violations[:3]), sep="\n", flush=True)
            if done % 1000 == 0:
                print(f"{done:,} of this process's {len(seeds):,} seeds are done", flush=True)
    return failed, dict(counts)


def _replay(database, seed):
    print(json.dumps(flows.generate(Random(seed))))
    with _simulation(database) as simulation:
        result = simulation.run(seed, trace=print)
        for instance in reversed(simulation.wf.instances.list()):
            print(instance.id, instance.definition, instance.summary)
            for step in instance.steps:
                print(
                    "  ",
                    step.node,
                    step.type,
                    step.visit,
                    step.attempt,
                    step.status,
                    step.outcome or step.error or "",
                )
    print(*result.violations, f"digest {result.digest}", sep="\n")
    return bool(result.violations)


def main():
    parser = argparse.ArgumentParser(_COMMAND, description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--seeds", type=int, default=10_000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print all that one seed does")
    given = parser.parse_args()
    if given.seeds < 1 or given.jobs < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if given.replay is not None:
        return _replay(given.database, given.replay)

    began, seeds = time.monotonic(), range(given.first, given.first + given.seeds)
    shares = [seeds[job :: given.jobs] for job in range(min(given.jobs, given.seeds))]
    with ProcessPoolExecutor(len(shares), get_context("fork")) as pool:
        parts = list(pool.map(partial(_run, given.database), shares))
    for name in ("faults", "requests", "visits", "instances"):
        total = sum((counts[name] for _, counts in parts), Counter())
        print(f"{name}: {total.total():,}")
        print(*(f"  {kind:<22}{number:>9,}" for kind, number in sorted(total.items())), sep="\n")
    failed = sorted(seed for some, _ in parts for seed in some)
    passed, took = given.seeds - len(failed), time.monotonic() - began
    print(f"{passed:,} of {given.seeds:,} seeds passed on {given.database} in {took:.0f} s")
    if failed:
        print("failed:", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
