"""A worker's processor time for one step: `python -m benchmarks.step_cost [--spans RATIO]`."""

import argparse
import time
from statistics import median

from stepwell import Workflows
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.inline import LocalQueue
from stepwell.workflows.worker.process import Worker
from tests.support.servers import Postgres

from .stepwell_flows import register_step, ten_steps
from .workload import STEPS

INSTANCES, ROUNDS = 320, 9


def trace(ratio: float) -> None:
    """Spans are made and sampled as in production, and exported nowhere."""
    from opentelemetry.sdk.trace import TracerProvider, sampling
    from opentelemetry.trace import set_tracer_provider

    set_tracer_provider(TracerProvider(sampling.ParentBasedTraceIdRatio(ratio)))


def microseconds_a_step(wf: Workflows) -> float:
    wf.runtime.dispatcher = LocalQueue(wf.runtime, wf.fleet.trace)
    started = wf.start_many([{"definition": "ten_steps"}] * INSTANCES)
    source, ids = Source(wf.fleet.trace, "stepwell"), [each.id or "" for each in started]
    began = time.process_time()
    worker = wf.runtime.local(Worker)
    for first in range(0, INSTANCES, 32):
        worker.answer(ids[first : first + 32], source)
    while worker.slots.is_busy:
        time.sleep(0.005)
    wf.runtime.dispatcher.drain()
    spent = time.process_time() - began
    assert not wf.instances.list(status="running")
    return spent / (INSTANCES * STEPS) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=float, help="the share of instances to trace")
    if (ratio := parser.parse_args().spans) is not None:
        trace(ratio)
    with Postgres() as server:
        wf = Workflows(database_url=server.create_database())
        wf.migrate()
        register_step(wf)
        wf.definitions.sync(ten_steps(), publish=True)
        rounds = [microseconds_a_step(wf) for _ in range(ROUNDS)]
        wf.close()
    print(f"{median(rounds):.1f} microseconds a step (best round {min(rounds):.1f})")


if __name__ == "__main__":
    main()
