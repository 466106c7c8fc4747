"""What runs inside each DBOS worker process."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS

from .workload import STEPS

QUEUE = "bench"
WORKFLOW = "ten_steps"


@DBOS.step()
def empty_step(n: int) -> dict[str, int]:
    return {"n": n}


@DBOS.workflow(name=WORKFLOW)
def ten_steps() -> None:
    for n in range(STEPS):
        empty_step(n)


def launch(database_url: str) -> None:
    DBOS(
        config={
            "name": "bench",
            "application_version": "bench",
            "executor_id": str(os.getpid()),
            "system_database_url": database_url,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()


def serve_queue(concurrency: int, polling: float) -> None:
    DBOS.register_queue(
        QUEUE,
        worker_concurrency=concurrency,
        polling_interval_sec=polling,
        on_conflict="always_update",
    )


def run_here(instances: int, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for run in [pool.submit(ten_steps) for _ in range(instances)]:
            run.result()


def time_one_here() -> float:
    began = time.perf_counter()
    ten_steps()
    return time.perf_counter() - began


def shut_down() -> None:
    DBOS.destroy()
