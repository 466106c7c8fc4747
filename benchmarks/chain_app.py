"""A plain Celery app for a chain of tasks. Only the last link writes anything down."""

import os
from functools import cache

import redis
from celery import Celery

from .workload import STEPS

BROKER_URL = "BENCH_BROKER_URL"
QUEUE = "chain"
TALLY = "chain.tally"

app = Celery("chain", broker=os.environ.get(BROKER_URL), set_as_current=False)
app.conf.update(task_acks_late=True, task_ignore_result=True, task_default_queue=QUEUE)


@cache
def _tally() -> redis.Redis:
    return redis.Redis.from_url(os.environ[BROKER_URL])


@app.task(name="link", shared=False)
def link(before: int, n: int) -> int:
    """Passes on the number of links that have run."""
    if n == STEPS - 1:
        both = _tally().pipeline()
        both.hincrby(TALLY, "chains")
        both.hincrby(TALLY, "links", before + 1)
        both.execute()
    return before + 1
