"""A Celery chain on Redis. It keeps no state, so it shows the cost of one message a step."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from celery import Celery, chain

from tests.support.servers import Redis

from . import chain_app
from .services import Process, background, inherited_environment
from .workload import PROCESSES, STEPS, Engine, Flow


class Chain(Engine):
    def __init__(self, producer: Celery, broker: redis.Redis, worker: Process) -> None:
        super().__init__([worker])
        self._producer = producer
        self._broker = broker

    def start(self, flow: Flow, numbers: range) -> None:
        for _ in numbers:
            arguments = [(0, 0), *((n,) for n in range(1, STEPS))]
            links = [self._producer.signature("link", each) for each in arguments]
            chain(*links, app=self._producer).apply_async()

    def any_active(self) -> bool:
        return self.stored()[0] < self.started

    def stored(self) -> tuple[int, int]:
        chains, links = self._broker.hmget(chain_app.TALLY, ["chains", "links"])
        return int(chains or 0), int(links or 0)


@contextmanager
def running(broker: Redis) -> Iterator[Chain]:
    command = [sys.executable, "-m", "celery", "-A", chain_app.__name__, "worker"]
    options = [f"--concurrency={PROCESSES}", "--without-mingle", "--without-gossip"]
    environment = {**inherited_environment(), chain_app.BROKER_URL: broker.url}
    with (
        redis.Redis.from_url(broker.url) as client,
        Celery(broker=broker.url, set_as_current=False) as producer,
    ):
        client.flushdb()
        producer.conf.task_default_queue = chain_app.QUEUE
        with background("the chain's worker", [*command, *options], environment) as worker:
            yield Chain(producer, client, worker)
