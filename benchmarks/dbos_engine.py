"""DBOS, through its queue and in the caller's process, each at the best of several settings."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import psycopg
from dbos import DBOSClient

from tests.support.servers import Postgres

from . import dbos_app
from .workload import PROCESSES, WARM_UP, Engine

Setting = TypeVar("Setting")


class QueueSetting(NamedTuple):
    concurrency: int  # workflows at once in each process
    polling: float  # seconds


THROUGHPUT_SETTINGS = [QueueSetting(n, polling) for n in (4, 16, 64) for polling in (0.01, 0.05)]
LATENCY_SETTINGS = [QueueSetting(4, polling) for polling in (0.001, 0.002, 0.005, 0.01)]
THREAD_SETTINGS = [1, 2, 4, 8]


@dataclass
class Tuning:
    """The queue may be set one way for throughput and another for latency, which favours DBOS."""

    throughput: QueueSetting = THROUGHPUT_SETTINGS[3]
    latency: QueueSetting = LATENCY_SETTINGS[2]
    threads: int = 2


class Dbos(Engine):
    any_active = (
        "select 1 from dbos.workflow_status where status in ('ENQUEUED', 'PENDING') limit 1"
    )
    count_steps = "select count(*) from dbos.operation_outputs where error is null"

    def __init__(
        self, database: psycopg.Connection, workers: Sequence[Executor], tuning: Tuning
    ) -> None:
        super().__init__(database)
        self._workers = workers
        self._tuning = tuning


class Queued(Dbos):
    def __init__(
        self,
        database: psycopg.Connection,
        workers: Sequence[Executor],
        tuning: Tuning,
        client: DBOSClient,
    ) -> None:
        super().__init__(database, workers, tuning)
        self._client = client

    def start(self, instances: int) -> None:
        for _ in range(instances):
            self._client.enqueue({"queue_name": dbos_app.QUEUE, "workflow_name": dbos_app.WORKFLOW})

    def steps_per_second(self, instances: int) -> float:
        self._apply(self._tuning.throughput)
        return super().steps_per_second(instances)

    def latency(self, samples: int) -> float:
        self._apply(self._tuning.latency)
        return super().latency(samples)

    def calibrate(self, instances: int, samples: int) -> str:
        def cost_of_a_step(setting: QueueSetting) -> float:
            self._tuning.throughput = setting
            return 1 / self.steps_per_second(instances)

        def latency(setting: QueueSetting) -> float:
            self._tuning.latency = setting
            return self.latency(samples)

        self.steps_per_second(WARM_UP)
        self._tuning.throughput = fast = _cheapest(THROUGHPUT_SETTINGS, cost_of_a_step)
        self._tuning.latency = prompt = _cheapest(LATENCY_SETTINGS, latency)
        return (
            f"{fast.concurrency} workflows a process and polling every {fast.polling * 1000:g} ms "
            f"for throughput; polling every {prompt.polling * 1000:g} ms for latency"
        )

    def _apply(self, setting: QueueSetting) -> None:
        for worker in self._workers:
            worker.submit(dbos_app.serve_queue, *setting).result()
        time.sleep(0.3)  # a worker reads its new setting at its next poll


class InProcess(Dbos):
    """Has no producer and no hand-over: an instance has ended when the call returns."""

    def start(self, instances: int) -> None:
        shares = [len(range(first, instances, PROCESSES)) for first in range(PROCESSES)]
        runs = [
            worker.submit(dbos_app.run_here, share, self._tuning.threads)
            for worker, share in zip(self._workers, shares, strict=True)
        ]
        for run in runs:
            run.result()

    def time_one(self) -> float:
        return self._workers[0].submit(dbos_app.time_one_here).result()

    def calibrate(self, instances: int) -> str:
        def cost_of_a_step(threads: int) -> float:
            self._tuning.threads = threads
            return 1 / self.steps_per_second(instances)

        self.steps_per_second(WARM_UP)
        self._tuning.threads = _cheapest(THREAD_SETTINGS, cost_of_a_step)
        return f"threads in each process: {self._tuning.threads}"


@contextmanager
def queued(postgres: Postgres, tuning: Tuning) -> Iterator[Queued]:
    with _fleet(postgres) as (url, database, workers):
        client = DBOSClient(system_database_url=url)
        try:
            yield Queued(database, workers, tuning, client)
        finally:
            client.destroy()


@contextmanager
def in_process(postgres: Postgres, tuning: Tuning) -> Iterator[InProcess]:
    with _fleet(postgres) as (_, database, workers):
        yield InProcess(database, workers, tuning)


@contextmanager
def _fleet(postgres: Postgres) -> Iterator[tuple[str, psycopg.Connection, list[Executor]]]:
    with ExitStack() as stack:
        url = postgres.create_database()
        stack.callback(postgres.drop_database, url)
        workers: list[Executor] = []
        for _ in range(PROCESSES):
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            stack.enter_context(worker)
            worker.submit(dbos_app.launch, url).result()
            stack.callback(worker.submit, dbos_app.shut_down)
            workers.append(worker)
        yield url, stack.enter_context(psycopg.connect(url, autocommit=True)), workers


def _cheapest(settings: Sequence[Setting], cost: Callable[[Setting], float]) -> Setting:
    """Try the settings forwards and then backwards, so that drift favours none of them."""
    totals = dict.fromkeys(settings, 0.0)
    for setting in [*settings, *reversed(settings)]:
        totals[setting] += cost(setting)
    return min(settings, key=totals.__getitem__)
