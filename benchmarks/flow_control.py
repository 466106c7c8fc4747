"""Times how a fleet drains instances that a concurrency holds, for two sizes of backlog.

python -m benchmarks.flow_control
"""

import tempfile
import time
from contextlib import closing
from importlib import import_module
from pathlib import Path

from tests.support.servers import Postgres

BACKLOGS = (1_000, 10_000)
LIMIT = 2


def main() -> None:
    new_fleet = import_module("tests.fleet.fleet").Fleet  # the tests have no types
    wait = {"id": "wait", "type": "wait", "config": {"event": "go"}}
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        closing(new_fleet(Path(folder), postgres=postgres, app="limited")) as fleet,
    ):
        wf = fleet.wf
        fleet.staff("-c2")
        for size in BACKLOGS:
            flow = fleet.publish(wait, settings={"concurrency": LIMIT})
            last = fleet.start_many(flow, size)[-1]
            while not wf.instances.get(last).held_by:
                time.sleep(0.1)
            began = time.monotonic()
            wf.emit("go")
            while not wf.instances.get(last).ended_at:
                time.sleep(0.1)
            each = (time.monotonic() - began) / size
            print(f"{size:>6,} held behind a limit of {LIMIT}: {each * 1000:5.1f} ms an instance")


if __name__ == "__main__":
    main()
