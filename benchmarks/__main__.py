"""Measures stepwell beside its peers on one machine, and fails if it misses a target."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.support.servers import Postgres, Redis, ServerError

from . import contest, judge, report, scale, slow_disk, stepwell_engine
from .figures import Rounds, series
from .targets import Verdict
from .workload import PROCESSES, REST, WARM_UP, BenchmarkError, Work

TIMERS = 8
THREADS = 100


def timer_lateness(postgres: Postgres, broker: Redis) -> list[Verdict]:
    with stepwell_engine.running(postgres, broker, threads=1) as engine:
        engine.measure(Work.STEPS, WARM_UP)
        return [judge.timers([engine.timer_lateness(1 + number % 2) for number in range(TIMERS)])]


SOLO_PARTS: dict[str, Callable[[Postgres, Redis], list[Verdict]]] = {
    "lateness": timer_lateness,
    **scale.PARTS,
}


def run_solo(name: str, postgres: Postgres, broker: Redis) -> list[Verdict]:
    """A part that cannot finish is a miss, and does not cost the others their table."""
    try:
        return SOLO_PARTS[name](postgres, broker)
    except BenchmarkError as error:
        why = " ".join(str(error).split())
        return [Verdict(name, "", "", f"COULD NOT FINISH: {why}", must_met=False, aim_met=False)]


def parse_options() -> argparse.Namespace:
    parts = [*contest.PARTS, *SOLO_PARTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=parts, metavar="PART", help=f"of {', '.join(parts)}")
    add(
        "--engines",
        nargs="+",
        choices=contest.FAMILIES,
        help="leave out the others, and without --only all but the side-by-side targets",
    )
    add("--rounds", type=int, default=5, help="turns for each engine (default: 5)")
    add("--size", type=float, default=1, help="multiplies the instances of a turn (default: 1)")
    add("--threads", type=int, default=THREADS, help=f"stepwell's --threads (default: {THREADS})")
    add(
        "--rest",
        type=float,
        default=REST,
        metavar="SECONDS",
        help=f"of quiet before each measurement, and up to as much again (default: {REST})",
    )
    add("--no-calibration", action="store_true", help="do not search for DBOS's best settings")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the steps a second of every engine")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.size <= 100:
        parser.error("--rounds starts at 1, and --size is above 0 and at most 100")
    if options.threads < 1 or not 0 <= options.rest <= 1:
        parser.error("--threads starts at 1, and --rest is from 0 to 1")
    if options.only is None:
        options.only = [p for p in contest.PARTS if p != "context"] if options.engines else parts
    options.plan = contest.plan(
        [part for part in contest.PARTS if part in options.only],
        options.engines or contest.FAMILIES,
    )
    if not options.plan and not SOLO_PARTS.keys() & options.only:
        parser.error("none of those --engines runs in the parts of --only")
    if options.chart and not any(Work.STEPS in works for works in options.plan.values()):
        parser.error("--chart needs one of the parts flower, steps, embedded and context")
    if options.chart and (options.chart.suffix != ".svg" or not options.chart.parent.is_dir()):
        parser.error(f"--chart takes an .svg file in a folder that exists, not {options.chart}")
    return options


def draw(rounds: Rounds, path: Path) -> None:
    from . import chart  # matplotlib is slow to import

    engines = [engine for engine, work in rounds if work is Work.STEPS]
    chart.draw({engine: median(series(rounds, engine, Work.STEPS)) for engine in engines}, path)


def main() -> int:
    options = parse_options()
    # The shell's settings would change the defaults, or name servers that are not ours.
    prefixes = ("STEPWELL_", "CELERY_", "DBOS", "FLOWER_", "TEMPORAL_")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]

    with Postgres(durable=True) as postgres, Redis() as broker, ExitStack() as stack:
        print(report.environment(postgres.url, broker.url))
        slow = None
        if any(work.on_slow_disk for works in options.plan.values() for work in works):
            slow = stack.enter_context(slow_disk.running())
            usual, slowed = (slow_disk.quickest_commit(each) * 1000 for each in (postgres, slow))
            print(f"The quickest commit takes {usual:.2f} ms, and {slowed:.2f} ms on the slow disk")
        print(
            f"{PROCESSES} worker processes, stepwell's with --threads {options.threads}; "
            f"rounds: {options.rounds}; size: {options.size:g}; "
            f"DBOS's settings: {'first guesses' if options.no_calibration else 'calibrated'}\n",
            flush=True,
        )
        turns = contest.Contest(
            postgres, slow, broker, options.plan, options.size, options.threads, options.rest
        )
        if not options.no_calibration:
            turns.calibrate()
        rounds = turns.alternate(options.rounds)
        if rounds:
            print(f"\n{report.results_table(rounds)}\n", flush=True)
        if rounds and options.chart:
            draw(rounds, options.chart)
        verdicts = judge.side_by_side(rounds)
        seconds = {part: turns.seconds(part) for part in contest.PARTS if part in options.only}
        for name in SOLO_PARTS:
            if name in options.only:
                began = time.monotonic()
                verdicts += run_solo(name, postgres, broker)
                seconds[name] = time.monotonic() - began

    print("\nSeconds for each part:", ", ".join(f"{part} {s:.0f}" for part, s in seconds.items()))
    if verdicts:
        print(f"\n{report.verdicts_table(verdicts)}")
    if "context" in options.only:
        print(f"\n{report.context_table(rounds, contest.CONTEXT, turns.not_run)}")
    return 0 if all(verdict.must_met for verdict in verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, ServerError) as error:
        sys.exit(f"The benchmark could not finish: {error}")
