"""Alternates the engines on one PostgreSQL, and fails if stepwell misses a target."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from tests.support.servers import Postgres, Redis, ServerError

from . import dbos_engine, report, stepwell_engine
from .report import DBOS_IN_PROCESS, DBOS_QUEUE, STEPWELL
from .workload import PROCESSES, STEPS, WARM_UP, BenchmarkError, Engine, Result

Launcher = Callable[[], AbstractContextManager[Engine]]


def parse_options() -> argparse.Namespace:
    engines = [STEPWELL, DBOS_QUEUE, DBOS_IN_PROCESS]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--engines", nargs="+", choices=engines, default=engines, help="which to run")
    add("--rounds", type=int, default=5, help="turns for each engine")
    add("--instances", type=int, default=400, help="for throughput, in each round")
    add("--samples", type=int, default=50, help="for idle latency, in each round")
    add("--timers", type=int, default=8, help="for timer lateness; 0 leaves it out")
    add("--no-calibration", action="store_true", help="do not search for DBOS's best settings")
    options = parser.parse_args()
    if min(options.rounds, options.instances, options.samples) < 1 or options.timers < 0:
        parser.error("--rounds, --instances and --samples start at 1, and --timers at 0")
    return options


def calibrate(postgres: Postgres, options: argparse.Namespace) -> dbos_engine.Tuning:
    tuning = dbos_engine.Tuning()
    if options.no_calibration:
        print(f"DBOS is not calibrated: {tuning}")
        return tuning
    instances, samples = max(options.instances // 3, 1), max(options.samples // 3, 1)
    if DBOS_QUEUE in options.engines:
        with dbos_engine.queued(postgres, tuning) as queued:
            print(f"{DBOS_QUEUE} is calibrated to {queued.calibrate(instances, samples)}")
    if DBOS_IN_PROCESS in options.engines:
        with dbos_engine.in_process(postgres, tuning) as in_process:
            print(f"{DBOS_IN_PROCESS} is calibrated to {in_process.calibrate(instances)}")
    return tuning


def alternate(launchers: dict[str, Launcher], options: argparse.Namespace) -> report.Rounds:
    """One engine runs at a time, on a new database, and a different one opens each round."""
    rounds: dict[str, list[Result]] = {name: [] for name in options.engines}
    names = list(rounds)
    for number in range(options.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            with launchers[name]() as engine:
                result = engine.measure(options.instances, options.samples)
            rounds[name].append(result)
            print(
                f"round {number + 1}  {name:<16}{result.steps_per_second:7,.0f} steps/s"
                f"{result.latency * 1000:7.1f} ms",
                flush=True,
            )
    return rounds


def time_timers(postgres: Postgres, broker: Redis, count: int) -> list[float]:
    with stepwell_engine.running(postgres, broker) as engine:
        engine.steps_per_second(WARM_UP)
        return [engine.timer_lateness(seconds=1 + number % 2) for number in range(count)]


def main() -> int:
    options = parse_options()
    # The shell's settings would change the defaults, or name servers that are not ours.
    for name in [name for name in os.environ if name.startswith(("STEPWELL_", "CELERY_", "DBOS"))]:
        del os.environ[name]

    with Postgres(durable=True) as postgres, Redis() as broker:
        print(report.environment(postgres.url, broker.url))
        print(
            f"{STEPS} steps an instance, {PROCESSES} worker processes; rounds: {options.rounds}, "
            f"each of {options.instances} instances and {options.samples} idle samples\n",
            flush=True,
        )
        tuning = calibrate(postgres, options)
        launchers: dict[str, Launcher] = {
            STEPWELL: partial(stepwell_engine.running, postgres, broker),
            DBOS_QUEUE: partial(dbos_engine.queued, postgres, tuning),
            DBOS_IN_PROCESS: partial(dbos_engine.in_process, postgres, tuning),
        }
        rounds = alternate(launchers, options)
        with_timers = STEPWELL in rounds and options.timers
        lateness = time_timers(postgres, broker, options.timers) if with_timers else []

    print("\nMedians of the rounds, with their ranges, and medians of the ratios in each round:\n")
    print(report.results_table(rounds))
    verdicts = report.judge(rounds, lateness)
    if verdicts:
        print(f"\n{report.verdicts_table(verdicts)}")
    return 0 if all(verdict.met for verdict in verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, ServerError) as error:
        sys.exit(f"The benchmark could not finish: {error}")
