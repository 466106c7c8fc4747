"""Pool processes must be forks: one that is spawned gets a copy of the app without its tasks."""

import os
from typing import Any

import billiard
from celery.concurrency import prefork


def require_fork(worker: Any) -> None:
    if not issubclass(worker.pool_cls, prefork.TaskPool):
        return
    if worker.pool_start_method != "fork" or not hasattr(os, "fork"):
        raise SystemExit(
            "error: stepwell's prefork pool needs worker_pool_start_method = 'fork', on Linux or"
            " macOS; otherwise start the worker with --pool=threads"
        )
    billiard.set_start_method("fork", force=True)  # on macOS it would spawn despite that setting
