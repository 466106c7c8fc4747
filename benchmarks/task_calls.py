"""Times an idle fleet's instance that calls a plain Celery task, emits, or does nothing.

python -m benchmarks.task_calls
"""

import statistics
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

from tests.support.servers import Postgres

SAMPLES, WARM_UP = 50, 5
FLOWS = {
    "no step": [],
    "stepwell.emit": [{"type": "stepwell.emit", "config": {"event": "noted"}}],
    "stepwell.task": [{"type": "stepwell.task", "config": {"task": "legacy.echo"}}],
}


def main() -> None:
    new_fleet = import_module("tests.fleet.fleet").Fleet  # the tests have no types
    env = {"STEPWELL_APP": "tests.task_calls.app:wf"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        closing(new_fleet(Path(folder), postgres=postgres, env=env)) as fleet,
    ):
        fleet.wf.allow_task("legacy.echo")
        fleet.worker(app="tests.task_calls.legacy").ready()
        fleet.staff()
        for name, nodes in FLOWS.items():
            flow = fleet.publish(*({"id": "step", **each} for each in nodes))
            runs = [fleet.completed(fleet.wf.start(flow).id) for _ in range(WARM_UP + SAMPLES)]
            seconds = [(run.ended_at - run.created_at).total_seconds() for run in runs[WARM_UP:]]
            print(f"{name:<16}{statistics.median(seconds) * 1000:6.1f} ms median, start to end")


if __name__ == "__main__":
    main()
