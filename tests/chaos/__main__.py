"""Real workers under load and faults, and the checker's verdict. See docs/reliability.md."""

import argparse
import logging
import math
import os
import random
import shutil
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from . import report
from .faults import LOADS, PLANS
from .run import Run, schedule

_SHOWN = 30
_KINDS = {fault.__name__ for plan in PLANS.values() for fault in plan}


def _positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def _options():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--setup", nargs="+", choices=PLANS, default=list(PLANS), help="by default all")
    add("--instances", type=_positive, default=100_000, help="starts, over all set-ups")
    add("--faults", type=_positive, help="over all set-ups; by default those of their plans")
    add("--only", nargs="+", choices=sorted(_KINDS), metavar="KIND", help="these faults in turn")
    add("--long-outage", type=float, default=30, help="seconds; see docs/reliability.md")
    add("--threads", type=_positive, default=1, help="of each worker process")
    add("--seed", type=int, default=random.randrange(10**6))
    add("--keep", action="store_true", help="keep the logs of a clean run too")
    options = parser.parse_args()
    for setup in options.setup:
        if options.only and not set(options.only) & {each.__name__ for each in PLANS[setup]}:
            parser.error(f"none of these faults can fall on {setup}")
    return options


def _share(total, setup, shares):
    return math.ceil(total * shares[setup] / sum(shares.values()))


def main():
    options = _options()
    for name in [name for name in os.environ if name.startswith(("STEPWELL_", "CELERY_"))]:
        del os.environ[name]
    say = partial(print, flush=True)
    folder = Path(tempfile.mkdtemp(prefix="stepwell-chaos-"))
    logging.basicConfig(filename=folder / "producer.log", format="%(asctime)s %(message)s")
    say(f"Seed {options.seed}; logs in {folder}")
    planned = {setup: sum(PLANS[setup].values()) for setup in options.setup}
    results = []
    loads = {setup: LOADS[setup] for setup in options.setup}
    for setup in planned:
        count = _share(options.faults, setup, planned) if options.faults else planned[setup]
        row = schedule(setup, count, options.seed, options.only)
        long_outage = options.long_outage if setup == options.setup[0] else 0
        run = Run(
            setup,
            folder / setup,
            seed=options.seed,
            long_outage=long_outage,
            say=say,
            threads=options.threads,
        )
        with closing(run):
            results.append(run.go(row, _share(options.instances, setup, loads)))
        for violation in run.result.violations[:_SHOWN]:
            say(f"VIOLATION on {setup}: {violation}")

    late, violations = report.late(results), sum(len(each.violations) for each in results)
    say(f"\n{report.tables(results)}\n", *(f"LATE on {each}" for each in late), sep="\n")
    say(f"Seed {options.seed}: {violations} violations, and {len(late)} late recoveries.")
    if violations or late or options.keep:
        say(f"The logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return 1 if violations or late else 0


if __name__ == "__main__":
    sys.exit(main())
