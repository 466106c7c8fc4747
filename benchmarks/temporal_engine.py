"""Temporal's development server on a SQLite file, which is not how it runs in production."""

import asyncio
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path

from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from tests.support.servers import HOST, free_port

from . import temporal_app
from .services import Process, background, inherited_environment
from .workload import PATIENCE, PROCESSES, BenchmarkError, Engine, Flow, Unavailable

PREFIX = Path(sys.prefix, "temporal")


class Temporal(Engine):
    """Its tables are private, so the ends and the histories are read through its client."""

    def __init__(self, runner: asyncio.Runner, address: str, server: Process) -> None:
        super().__init__([server])
        self._runner = runner
        self.wait_until(lambda: self._connect(address), 0.1, "Temporal did not answer")

    def start(self, flow: Flow, numbers: range) -> None:
        try:
            self._runner.run(self._execute(numbers))
        except (WorkflowFailureError, RPCError) as error:
            raise BenchmarkError(
                f"a Temporal workflow failed: {error.__cause__ or error}"
            ) from error

    def any_active(self) -> bool:
        return False  # `start` waits for the results

    def stored(self) -> tuple[int, int]:
        events = self._runner.run(self._count_events())
        return (
            events[EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED],
            events[EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED],
        )

    def remark(self) -> str:
        return subprocess.check_output([program(), "--version"], text=True).strip()

    def _connect(self, address: str) -> bool:
        try:
            self._client = self._runner.run(Client.connect(address))
            request = DescribeNamespaceRequest(namespace=self._client.namespace)
            self._runner.run(self._client.workflow_service.describe_namespace(request))
        except (RuntimeError, RPCError):
            return False
        return True

    async def _execute(self, numbers: Sequence[int]) -> None:
        await asyncio.gather(
            *(
                self._client.execute_workflow(
                    temporal_app.TenSteps.run,
                    id=str(number),
                    task_queue=temporal_app.QUEUE,
                    execution_timeout=timedelta(seconds=PATIENCE),
                )
                for number in numbers
            )
        )

    async def _count_events(self) -> Counter[int]:
        events: Counter[int] = Counter()
        for number in range(self.started):
            history = await self._client.get_workflow_handle(str(number)).fetch_history()
            events.update(event.event_type for event in history.events)
        return events


@cache
def program() -> str:
    """`temporal` from PATH, or else conda-forge's, which is installed into the virtualenv."""
    installed = PREFIX / "bin" / "temporal"
    if found := shutil.which("temporal") or shutil.which(installed):
        return found
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise Unavailable("neither temporal nor micromamba, to install it, is on PATH")
    print(f"Installing temporalio-cli from conda-forge into {PREFIX}", flush=True)
    options = ["--yes", "--quiet", f"--prefix={PREFIX}", "--override-channels", "-c", "conda-forge"]
    result = subprocess.run(
        [micromamba, "create", *options, "temporalio-cli"], capture_output=True, text=True
    )
    if result.returncode or not installed.exists():
        said = " ".join((result.stderr or result.stdout).split())[-200:]
        raise Unavailable(f"micromamba could not install temporalio-cli: {said}")
    return str(installed)


@contextmanager
def running() -> Iterator[Temporal]:
    port, environment = free_port(), inherited_environment()
    server = [program(), "server", "start-dev", "--headless", f"--ip={HOST}", f"--port={port}"]
    server += [f"--http-port={free_port()}", f"--metrics-port={free_port()}"]
    server += ["--db-filename=temporal.db", "--log-level=error"]
    # By default each shard reads its new tasks 20 times a second, which adds 100 ms to a step.
    server += ["--dynamic-config-value=history.transferProcessorMaxPollRPS=10000"]
    server += ["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"]
    worker = [sys.executable, "-m", temporal_app.__name__, f"{HOST}:{port}"]
    with ExitStack() as stack:
        process = stack.enter_context(background("Temporal's server", server, environment))
        engine = Temporal(stack.enter_context(asyncio.Runner()), f"{HOST}:{port}", process)
        engine.services += [
            stack.enter_context(background("a Temporal worker", worker, environment))
            for _ in range(PROCESSES)
        ]
        yield engine
