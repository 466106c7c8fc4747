"""A Temporal worker: `python -m benchmarks.temporal_app ADDRESS`. Each step is an activity."""

import asyncio
import sys
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from .workload import STEPS

QUEUE = "bench"
TIMEOUT = timedelta(seconds=5)


@activity.defn
async def empty_step(n: int) -> dict[str, int]:
    return {"n": n}


@workflow.defn
class TenSteps:
    @workflow.run
    async def run(self) -> None:
        for n in range(STEPS):
            await workflow.execute_activity(empty_step, n, start_to_close_timeout=TIMEOUT)


async def serve(address: str) -> None:
    await Worker(
        await Client.connect(address),
        task_queue=QUEUE,
        workflows=[TenSteps],
        activities=[empty_step],
        workflow_runner=UnsandboxedWorkflowRunner(),  # the faster of the two
    ).run()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
