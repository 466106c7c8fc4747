"""stepwell with a real Flower watching, which must have seen every visit."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import HOST, Postgres, Redis, free_port

from . import stepwell_engine
from .stepwell_flows import HOST_STEP
from .workload import PATIENCE, Engine, Flow

POLL = 0.1


class Watched(Engine):
    def __init__(self, engine: stepwell_engine.Stepwell, port: int) -> None:
        super().__init__(engine.services)
        self._engine = engine
        self._port = port
        self.wait_until(self._sees_a_worker, POLL, "Flower saw no worker")

    def start(self, flow: Flow, numbers: range) -> None:
        self._engine.start(flow, numbers)

    def any_active(self) -> bool:
        return self._engine.any_active()

    def is_idle(self) -> bool:
        return self._engine.is_idle()

    def count_writes(self) -> int:
        return self._engine.count_writes()

    def stored(self) -> tuple[int, int]:
        return self._engine.stored()

    def verify(self) -> None:
        super().verify()
        _, steps = self.stored()
        self.wait_until(lambda: self._seen() >= steps, POLL, f"Flower did not see {steps} visits")

    def remark(self) -> str:
        return f"Flower saw {self._seen():,} of {self.stored()[1]:,} host steps succeed"

    def _sees_a_worker(self) -> bool:
        return self._metric("flower_worker_online") > 0

    def _seen(self) -> int:
        return self._metric("flower_events_total", type="task-succeeded", task=HOST_STEP)

    def _metric(self, name: str, **labels: str) -> int:
        try:
            with closing(HTTPConnection(HOST, self._port, timeout=PATIENCE)) as connection:
                connection.request("GET", "/metrics")
                text = connection.getresponse().read().decode()
        except ConnectionRefusedError:
            return 0
        return sum(
            int(sample.value)
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def running(postgres: Postgres, broker: Redis, threads: int) -> Iterator[Watched]:
    port = free_port()
    # Flower would switch the events on itself, but only some seconds into the run.
    with (
        stepwell_engine.running(postgres, broker, threads, options=["--task-events"]) as engine,
        stepwell_engine.service(engine.environment, "flower", f"--port={port}") as flower,
    ):
        engine.services.append(flower)
        yield Watched(engine, port)
