"""What runs inside each DBOS process. Flows that need not block have an async form too."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SQLAlchemyDatasource
from sqlalchemy import create_engine

from . import orders
from .observer import SQLITE
from .workload import BLOCK, NAP, PATIENCE, STEPS, Flow

QUEUE = "bench"
STEP_PREFIX = "step_"
RESULT_POLL = 0.01  # seconds; by default a parent looks at a child once a second

# DBOS makes its own pool the loop's executor, which `asyncio.run` would shut down.
_runner = asyncio.Runner()
_datasources: list[SQLAlchemyDatasource] = []  # one, while DBOS runs on PostgreSQL


def workflow_name(flow: Flow, asynchronous: bool) -> str:
    return f"{flow}_async" if asynchronous else flow.value


@DBOS.step()
def step_empty(n: int) -> dict[str, int]:
    return {"n": n}


@DBOS.step()
async def step_empty_async(n: int) -> dict[str, int]:
    return {"n": n}


@DBOS.step()
def step_nap(n: int) -> dict[str, int]:
    time.sleep(NAP)
    return {"n": n}


@DBOS.step()
async def step_nap_async(n: int) -> dict[str, int]:
    await asyncio.sleep(NAP)
    return {"n": n}


@DBOS.step()
def step_block(n: int) -> dict[str, int]:
    time.sleep(BLOCK)
    return {"n": n}


def step_update(order_id: int) -> dict[str, int]:
    return orders.update(_datasources[0].sql_session().get_one(orders.Order, order_id))


@DBOS.workflow()
def five_blocks() -> None:
    for n in range(Flow.FIVE_BLOCKS.steps):
        step_block(n)


@DBOS.workflow()
def five_updates(order_id: int) -> None:
    for _ in range(Flow.FIVE_UPDATES.steps):
        # The level of `once()`. DBOS's default, serializable, costs more.
        _datasources[0].run_tx_step(
            {"name": step_update.__name__, "isolation_level": "READ COMMITTED"},
            step_update,
            order_id,
        )


@DBOS.workflow()
def ten_steps() -> None:
    for n in range(STEPS):
        step_empty(n)


@DBOS.workflow()
async def ten_steps_async() -> None:
    for n in range(STEPS):
        await step_empty_async(n)


@DBOS.workflow()
def ten_naps() -> None:
    for n in range(STEPS):
        step_nap(n)


@DBOS.workflow()
async def ten_naps_async() -> None:
    for n in range(STEPS):
        await step_nap_async(n)


@DBOS.workflow()
def one_step() -> None:
    step_empty(0)


@DBOS.workflow()
async def one_step_async() -> None:
    await step_empty_async(0)


@DBOS.workflow(name=workflow_name(Flow.MAP, False))
def map_of_one_steps(children: int) -> None:
    for child in [DBOS.enqueue_workflow(QUEUE, one_step) for _ in range(children)]:
        child.get_result(polling_interval_sec=RESULT_POLL)


@DBOS.workflow(name=workflow_name(Flow.MAP, True))
async def map_of_one_steps_async(children: int) -> None:
    for child in [
        await DBOS.enqueue_workflow_async(QUEUE, one_step_async) for _ in range(children)
    ]:
        await child.get_result(polling_interval_sec=RESULT_POLL)


@DBOS.workflow()
def round_trip() -> None:
    step_empty(DBOS.recv(timeout_seconds=PATIENCE)["id"])


@DBOS.workflow()
async def round_trip_async() -> None:
    await step_empty_async((await DBOS.recv_async(timeout_seconds=PATIENCE))["id"])


def launch(database_url: str, pool: int) -> None:
    shut_down()
    if not database_url.startswith(SQLITE):
        url = orders.with_driver(database_url)
        engine = create_engine(url, pool_size=pool, max_overflow=0, pool_timeout=PATIENCE)
        _datasources.append(SQLAlchemyDatasource.create(url, engine=engine))
    DBOS(
        config={
            "name": "bench",
            "application_version": "bench",
            "executor_id": str(os.getpid()),
            "system_database_url": database_url,
            "sys_db_pool_size": pool,
            # By default every transaction begins with a test of its connection.
            "db_engine_kwargs": {"pool_pre_ping": False},
            "log_level": "ERROR",
        }
    )
    DBOS.launch()


def serve_queue(concurrency: int | None, polling: float) -> None:
    DBOS.register_queue(
        QUEUE,
        worker_concurrency=concurrency,
        polling_interval_sec=polling,
        on_conflict="always_update",
    )


def drop_queue() -> None:
    DBOS.delete_queue(QUEUE)


def run_in_threads(flow: Flow, numbers: range, at_once: int) -> None:
    plain = {Flow.FIVE_BLOCKS: five_blocks, Flow.TEN_STEPS: ten_steps, Flow.TEN_NAPS: ten_naps}

    def run(number: int) -> None:
        if flow is Flow.FIVE_UPDATES:
            five_updates(number)
        else:
            plain[flow]()

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, numbers))


def run_in_tasks(flow: Flow, numbers: range, at_once: int) -> None:
    workflow = {Flow.TEN_STEPS: ten_steps_async, Flow.TEN_NAPS: ten_naps_async}[flow]
    left = iter(numbers)

    async def lane() -> None:
        for _ in left:
            await workflow()

    async def lanes() -> None:
        await asyncio.gather(*(lane() for _ in range(at_once)))

    _runner.run(lanes())


def sqlite_durability() -> str:
    """As one of DBOS's own connections has it, since `synchronous` is not kept in the file."""
    from dbos._dbos import _get_dbos_instance

    with _get_dbos_instance()._sys_db.engine.connect() as connection:
        journal = connection.exec_driver_sql("PRAGMA journal_mode").scalar_one()
        level = connection.exec_driver_sql("PRAGMA synchronous").scalar_one()
    return f"journal_mode={journal}, synchronous={('OFF', 'NORMAL', 'FULL', 'EXTRA')[level]}"


def shut_down() -> None:
    DBOS.destroy()
    while _datasources:
        _datasources.pop().engine.dispose()
