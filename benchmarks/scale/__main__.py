"""Measures stepwell at scale. Exits with 1 if a "must" is missed."""

import argparse
import sys
import time

from tests.support.servers import Postgres, Redis

from ..workload import BenchmarkError
from . import SCALABLE


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(SCALABLE))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    arguments = parser.parse_args()
    if not 0.01 <= arguments.scale <= 10:
        parser.error("--scale must be from 0.01 to 10")
    verdicts = []
    with Postgres() as postgres, Redis() as broker:
        for name in arguments.parts:
            began = time.monotonic()
            try:
                verdicts += SCALABLE[name](postgres, broker, arguments.scale)
            except BenchmarkError as error:
                sys.exit(f"{name}: {error}")
            print(f"\n{name} took {time.monotonic() - began:.0f} s.\n", flush=True)
    for each in verdicts:
        outcome = "aim met" if each.aim_met else "must met" if each.must_met else "MISSED"
        print(f"{each.work}: {each.measured} (must {each.must}, aim {each.aim}): {outcome}")
    return 0 if all(each.must_met for each in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
