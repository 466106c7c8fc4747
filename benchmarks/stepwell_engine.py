"""stepwell with no setting but `--threads`: a producer here, a prefork worker and beat."""

import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import redis

from stepwell import Workflows
from tests.support.servers import Postgres, Redis

from . import orders, stepwell_flows
from .observer import SQLITE, Ask, count_writes, observing
from .services import Process, background, inherited_environment
from .stepwell_flows import EVENT, SUBJECT
from .workload import PROCESSES, BenchmarkError, Flow, FullEngine, Work

APP = "benchmarks.stepwell_app:wf"
SLOW_DISK_CALLERS = 8
ACTIVE = "from stepwell_instances where ended_at is null"


class Stepwell(FullEngine):
    def __init__(
        self,
        wf: Workflows,
        url: str,
        ask: Ask,
        services: list[Process],
        environment: dict[str, str],
        has_messages: Callable[[], bool],
    ) -> None:
        super().__init__(services)
        self.wf = wf
        self.environment = environment
        self._url = url
        self._callers = 1
        self._ask = ask
        self._has_messages = has_messages
        self._publish(stepwell_flows.five_blocks())
        self._publish(stepwell_flows.five_updates())
        self._publish(stepwell_flows.ten_steps())
        self._publish(stepwell_flows.ten_naps())
        self._publish(stepwell_flows.one_step())
        self._publish(stepwell_flows.map_of_one_steps())
        self._publish(stepwell_flows.round_trip())

    def prepare(self, work: Work) -> None:
        """On the slow disk, one caller's own commits would be all that is measured."""
        self._callers = SLOW_DISK_CALLERS if work.on_slow_disk else 1

    def start(self, flow: Flow, numbers: range) -> None:
        if flow is Flow.MAP:
            self.wf.start(flow.value, input={"items": list(numbers)})
            return

        def call(share: range) -> None:
            for number in share:
                self.wf.start(
                    flow.value,
                    (SUBJECT, number) if flow is Flow.FIVE_UPDATES else None,
                    input={"id": number} if flow is Flow.ROUND_TRIP else None,
                )

        if self._callers == 1:
            call(numbers)
            return
        with ThreadPoolExecutor(self._callers) as pool:
            list(pool.map(call, (numbers[n :: self._callers] for n in range(self._callers))))

    def emit(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self.wf.emit(EVENT, {"id": number})

    def any_active(self) -> bool:
        return bool(self._ask(f"select count(*) from (select 1 {ACTIVE} limit 1) one"))

    def count_active(self) -> int:
        return self._ask(f"select count(*) {ACTIVE}")

    def count_waiting(self) -> int:
        return self._ask(f"select count(*) {ACTIVE} and phase = 'waiting'")

    def stored(self) -> tuple[int, int]:
        return (
            self._ask("select count(*) from stepwell_instances where status = 'completed'"),
            self._ask(
                "select count(*) from stepwell_step_runs where status = 'completed' "
                "and step_type like 'bench.%'"
            ),
        )

    def create_orders(self, numbers: range) -> None:
        orders.create(self._url, numbers)

    def count_finished_orders(self) -> int:
        return orders.count_finished(self._ask)

    def count_writes(self) -> int:
        return count_writes(self._url, self._ask)

    def is_idle(self) -> bool:
        return not self._has_messages()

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
def running(
    postgres: Postgres,
    broker: Redis,
    threads: int,
    *,
    app: str = APP,
    env: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
) -> Iterator[Stepwell]:
    """On a new database. `app` and `env` go to the worker and beat, `options` to the worker."""
    with ExitStack() as stack:
        url = postgres.create_database()
        stack.callback(postgres.drop_database, url)
        client = stack.enter_context(redis.Redis.from_url(broker.url))
        client.flushdb()
        wf = stack.enter_context(closing(Workflows(database_url=url, broker_url=broker.url)))
        environment = {**service_environment(url, broker.url, app), **(env or {})}

        def has_messages() -> bool:
            # A queue is a list of its name. The other key has held messages, but not recent visits.
            return bool(client.exists("stepwell", "stepwell.unacked"))

        options = [f"--threads={threads}", *options]
        yield stack.enter_context(_fleet(wf, url, environment, options, has_messages))


@contextmanager
def embedded(threads: int) -> Iterator[Stepwell]:
    """On SQLite and the file broker, as when neither URL is set."""
    with tempfile.TemporaryDirectory() as home, closing(Workflows(home=Path(home))) as wf:
        environment = {**inherited_environment(), "STEPWELL_APP": APP, "STEPWELL_HOME": home}
        url, options = f"{SQLITE}{home}/stepwell.db", [f"--threads={threads}"]
        with _fleet(wf, url, environment, options, lambda: False) as engine:
            yield engine


def service_environment(database_url: str, broker_url: str, app: str = APP) -> dict[str, str]:
    return {
        **inherited_environment(),
        "STEPWELL_APP": app,
        "STEPWELL_DATABASE_URL": database_url,
        "STEPWELL_BROKER_URL": broker_url,
    }


def service(
    environment: Mapping[str, str], command: str, *options: str
) -> AbstractContextManager[Process]:
    """Runs `stepwell COMMAND OPTIONS` for the length of a `with` block."""
    arguments = [sys.executable, "-m", "stepwell", command, *options]
    return background(f"stepwell {command}", arguments, environment)


@contextmanager
def _fleet(
    wf: Workflows,
    url: str,
    environment: dict[str, str],
    options: Sequence[str],
    has_messages: Callable[[], bool],
) -> Iterator[Stepwell]:
    stepwell_flows.register_step(wf)
    wf.migrate()
    with (
        service(environment, "worker", "--concurrency", str(PROCESSES), *options) as worker,
        service(environment, "beat") as beat,
        observing(url) as ask,
    ):
        yield Stepwell(wf, url, ask, [worker, beat], environment, has_messages)
