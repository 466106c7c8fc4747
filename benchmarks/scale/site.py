"""A database and a broker for one measurement, and the worker and beat that serve them."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any, LiteralString

import psutil
import psycopg
import redis

from stepwell import Workflows
from stepwell.builder import Flow
from tests.support.servers import Postgres, Redis

from ..stepwell_engine import service, service_environment
from ..workload import PATIENCE, PROCESSES, BenchmarkError
from . import flows

ANY_ACTIVE = "select exists (select from stepwell_instances where ended_at is null)"
ANY_RUN = "select exists (select from stepwell_step_runs)"


def scaled(size: int, scale: float) -> int:
    return max(round(size * scale), 1)


class Site:
    def __init__(self, url: str, broker_url: str, stack: ExitStack, **settings: Any) -> None:
        self.url, self.broker_url, self._settings = url, broker_url, settings
        self.broker = stack.enter_context(redis.Redis.from_url(broker_url))
        self.broker.flushdb()
        self.wf = Workflows(database_url=url, broker_url=broker_url, **settings)
        stack.callback(self.wf.close)
        flows.register_steps(self.wf)
        self.wf.migrate()
        # Never prepared, since a plan made while a table was empty would scan it at every poll.
        self.database = stack.enter_context(
            psycopg.connect(url, autocommit=True, prepare_threshold=None)
        )
        self._services: list[subprocess.Popen[bytes]] = []

    @contextmanager
    def serving(
        self, processes: int = PROCESSES, *, beat: bool = True, **settings: Any
    ) -> Iterator[psutil.Process]:
        """Run a worker and beat. Gives the worker's main process."""
        environment = service_environment(self.url, self.broker_url, "benchmarks.scale.app:wf")
        for name, value in (self._settings | settings).items():
            environment[f"STEPWELL_{name.upper()}"] = str(value)
        with ExitStack() as stack:
            stack.callback(self._services.clear)
            worker = service(environment, "worker", "--concurrency", str(processes))
            self._services.append(stack.enter_context(worker))
            if beat:
                self._services.append(stack.enter_context(service(environment, "beat")))
            yield psutil.Process(self._services[0].pid)

    def publish(self, flow: Flow) -> str:
        (synced,) = self.wf.definitions.sync(flow.template(), publish=True)
        if not synced.report.valid:
            raise BenchmarkError(f"{synced.key} is not valid: {synced.report}")
        return synced.key

    def start(self, key: str, **keywords: Any) -> str:
        instance_id = self.wf.start(key, **keywords).id
        assert instance_id is not None
        return instance_id

    def row(self, query: LiteralString, *parameters: object) -> tuple[Any, ...]:
        return self.database.execute(query, parameters or None).fetchall()[0]

    def value(self, query: LiteralString, *parameters: object) -> Any:
        return self.row(query, *parameters)[0]

    def now(self) -> datetime:
        now: datetime = self.value("select clock_timestamp()")
        return now

    def wait_until(
        self,
        condition: Callable[[], object],
        complaint: str,
        poll: float = 0.01,
        patience: float = PATIENCE,
    ) -> None:
        deadline = time.monotonic() + patience
        while not condition():
            if any(each.poll() is not None for each in self._services):
                raise BenchmarkError("the worker or beat has exited")
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{complaint} within {patience:.0f} s")
            time.sleep(poll)

    def wait_for_status(self, instance_id: str, status: str, poll: float = 0.01) -> None:
        query = "select status = %s and token is null from stepwell_instances where id = %s"
        self.wait_until(
            lambda: self.value(query, status, instance_id), f"{instance_id} was not {status}", poll
        )

    def wait_for_the_end(self, poll: float = 0.1, patience: float = PATIENCE) -> None:
        self.wait_until(
            lambda: not self.value(ANY_ACTIVE), "the instances did not end", poll, patience
        )


@contextmanager
def site_on(postgres: Postgres, broker: Redis, number: int = 0, **settings: Any) -> Iterator[Site]:
    """Sites that are open together need different numbers, which choose Redis's database."""
    with ExitStack() as stack:
        url = postgres.create_database()
        stack.callback(postgres.drop_database, url)
        yield Site(url, f"{broker.url.rpartition('/')[0]}/{number}", stack, **settings)
