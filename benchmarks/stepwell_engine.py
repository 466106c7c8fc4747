"""stepwell with its default settings: a producer here, a prefork worker and beat beside it."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg
import redis

from stepwell import Workflows
from tests.support.servers import Postgres, Redis

from . import stepwell_flows
from .workload import PROCESSES, BenchmarkError, Engine

ROOT = Path(__file__).resolve().parents[1]


class Stepwell(Engine):
    any_active = "select 1 from stepwell_instances where ended_at is null limit 1"
    count_steps = "select count(*) from stepwell_step_runs where step_type = 'bench.step'"

    def __init__(
        self,
        database: psycopg.Connection,
        broker: redis.Redis,
        wf: Workflows,
        services: list[subprocess.Popen[bytes]],
    ) -> None:
        super().__init__(database)
        self._broker = broker
        self.wf = wf
        self._services = services
        self._key = self._publish(stepwell_flows.ten_steps())

    def start(self, instances: int) -> None:
        for _ in range(instances):
            self.wf.start(self._key)

    def is_idle(self) -> bool:
        # kombu keeps a queue in a list of its name, and delivered messages under the second key.
        return not self._broker.exists("stepwell", "stepwell.unacked")

    def has_crashed(self) -> bool:
        return any(service.poll() is not None for service in self._services)

    def timer_lateness(self, seconds: int) -> float:
        """Seconds from the due time of a delay to the start of the step after it."""
        key = self._publish(stepwell_flows.timer(seconds))
        self.rest()
        time.sleep(random.random())  # so that due times fall anywhere between two sweeps
        instance_id = self.wf.start(key).id
        assert instance_id is not None
        self.wait_for_the_end(poll=0.1)
        steps: dict[str, Any] = {
            step.node: step for step in self.wf.instances.get(instance_id).steps
        }
        if "woken" not in steps:
            raise BenchmarkError(f"instance {instance_id} ended before the step after its delay")
        woken: datetime = steps["woken"].started_at
        return (woken - datetime.fromisoformat(steps["pause"].output["due_at"])).total_seconds()

    def _publish(self, template: dict[str, Any]) -> str:
        self.wf.definitions.sync(template, publish=True)
        return str(template["definition"]["key"])


@contextmanager
def running(postgres: Postgres, broker: Redis) -> Iterator[Stepwell]:
    with ExitStack() as stack:
        url = postgres.create_database()
        stack.callback(postgres.drop_database, url)
        client = stack.enter_context(redis.Redis.from_url(broker.url))
        client.flushdb()

        wf = Workflows(database_url=url, broker_url=broker.url)
        stack.callback(wf.close)
        stepwell_flows.register_step(wf)
        wf.migrate()

        environment = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "STEPWELL_APP": "benchmarks.stepwell_app:wf",
            "STEPWELL_DATABASE_URL": url,
            "STEPWELL_BROKER_URL": broker.url,
        }
        services = [
            stack.enter_context(_service(environment, "worker", "--concurrency", str(PROCESSES))),
            stack.enter_context(_service(environment, "beat")),
        ]
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        yield Stepwell(database, client, wf, services)


@contextmanager
def _service(
    environment: dict[str, str], command: str, *options: str
) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "stepwell", command, *options],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
            if process.poll() is not None:
                raise BenchmarkError(f"stepwell {command} exited with {process.returncode}")
        except BenchmarkError:
            ending = log.read_text(errors="replace")[-3000:]
            print(f"The log of stepwell {command} ends:\n{ending}", file=sys.stderr)
            raise
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
