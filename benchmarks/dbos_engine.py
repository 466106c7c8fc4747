"""DBOS, through its queue or in the callers' processes, on PostgreSQL or SQLite."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager

import sqlalchemy
from dbos import DBOSClient, EnqueueOptions

from tests.support.servers import Postgres

from . import dbos_app, orders
from .dbos_settings import Setting
from .observer import SQLITE, Ask, count_writes, observing
from .workload import PROCESSES, Flow, FullEngine, Work

Settings = Mapping[Work, Setting]


class Dbos(FullEngine):
    def __init__(
        self,
        url: str,
        ask: Ask,
        workers: Sequence[Executor],
        client: DBOSClient,
        settings: Settings,
    ) -> None:
        super().__init__()
        self._url = url
        self._ask = ask
        self._workers = workers
        self._client = client
        self._settings = settings
        self._setting: Setting | None = None
        schema = "" if url.startswith(SQLITE) else "dbos."
        self._workflows, self._outputs = f"{schema}workflow_status", f"{schema}operation_outputs"
        self._active = f"from {self._workflows} w where status in ('ENQUEUED', 'PENDING')"

    @property
    def setting(self) -> Setting:
        assert self._setting is not None, "`prepare` comes first"
        return self._setting

    def prepare(self, work: Work) -> None:
        old, new = self._setting, self._settings[work]
        self._setting = new
        if old is None or (old.pool, old.processes) != (new.pool, new.processes):
            self._on_each(self._workers, dbos_app.shut_down)
            self._on_each(self._workers[: new.processes], dbos_app.launch, self._url, new.pool)
        if new.queued:
            self._on_each(self._workers[:1], dbos_app.serve_queue, new.at_once, new.polling)
            if old is not None and old.polling > new.polling:
                time.sleep(11 * old.polling)  # the interval shrinks by only a tenth at each poll
        elif old is not None and old.queued:
            self._on_each(self._workers[:1], dbos_app.drop_queue)

    def run(self, flow: Flow, numbers: range) -> None:
        if self.setting.queued:
            super().run(flow, numbers)
            return
        # There is no producer and no hand-over: an instance has ended when its call returns.
        count, at_once = self.setting.processes, self.setting.at_once or len(numbers)
        runner = dbos_app.run_in_tasks if self.setting.asynchronous else dbos_app.run_in_threads
        for share in [
            worker.submit(runner, flow, numbers[first::count], at_once)
            for first, worker in enumerate(self._workers[:count])
        ]:
            share.result()

    def start(self, flow: Flow, numbers: range) -> None:
        name = dbos_app.workflow_name(flow, self.setting.asynchronous)
        if flow is Flow.MAP:
            self._client.enqueue(
                {"queue_name": dbos_app.QUEUE, "workflow_name": name}, len(numbers)
            )
            return
        for number in numbers:
            options: EnqueueOptions = {"queue_name": dbos_app.QUEUE, "workflow_name": name}
            if flow is Flow.ROUND_TRIP:
                options["workflow_id"] = _workflow_id(number)
            self._client.enqueue(options)

    def emit(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._client.send(_workflow_id(number), {"id": number})

    def any_active(self) -> bool:
        return bool(self._ask(f"select count(*) from (select 1 {self._active} limit 1) one"))

    def count_active(self) -> int:
        return self._ask(f"select count(*) {self._active}")

    def count_waiting(self) -> int:
        # `recv` records its timeout as it begins to wait. The limit keeps this a look-up by key.
        recorded = f"select 1 from {self._outputs} o where o.workflow_uuid = w.workflow_uuid"
        return self._ask(f"select count(({recorded} limit 1)) {self._active}")

    def stored(self) -> tuple[int, int]:
        return (
            self._ask(f"select count(*) from {self._workflows} where status = 'SUCCESS'"),
            self._ask(
                f"select count(*) from {self._outputs} "
                f"where error is null and function_name like '{dbos_app.STEP_PREFIX}%'"
            ),
        )

    def create_orders(self, numbers: range) -> None:
        orders.create(self._url, numbers)

    def count_finished_orders(self) -> int:
        return orders.count_finished(self._ask)

    def count_writes(self) -> int:
        return count_writes(self._url, self._ask)

    def remark(self) -> str | None:
        if not self._url.startswith(SQLITE):
            return None
        return self._workers[0].submit(dbos_app.sqlite_durability).result()

    @staticmethod
    def _on_each(
        workers: Sequence[Executor], function: Callable[..., None], *arguments: object
    ) -> None:
        for call in [worker.submit(function, *arguments) for worker in workers]:
            call.result()


@contextmanager
def on_postgres(postgres: Postgres, settings: Settings) -> Iterator[Dbos]:
    url = postgres.create_database()
    try:
        with _fleet(url, settings) as engine:
            yield engine
    finally:
        postgres.drop_database(url)


@contextmanager
def on_sqlite(settings: Settings) -> Iterator[Dbos]:
    with (
        tempfile.TemporaryDirectory() as folder,
        _fleet(f"{SQLITE}{folder}/dbos.db", settings) as engine,
    ):
        yield engine


@contextmanager
def _fleet(url: str, settings: Settings) -> Iterator[Dbos]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([dbos_app.__name__])
    with ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(PROCESSES)]
        for worker in workers:
            stack.callback(worker.submit, dbos_app.shut_down)
        if url.startswith(SQLITE):
            client = DBOSClient(system_database_url=url, lazy=True)
        else:
            # The client's own engine would test its connection before every call.
            engine = sqlalchemy.create_engine(orders.with_driver(url))
            stack.callback(engine.dispose)
            client = DBOSClient(system_database_engine=engine, lazy=True)
        stack.callback(client.destroy)
        yield Dbos(url, stack.enter_context(observing(url)), workers, client, settings)


def _workflow_id(number: int) -> str:
    return f"trip-{number:09}"
