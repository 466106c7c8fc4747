"""python -m benchmarks.operations [WORD ...]

With words, it times only the rows whose interface or operation contains one of them. Statements are
counted by the server, without BEGIN and COMMIT. While workers run, their sweeps are among them.
"""

import gc
import logging
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from importlib import reload
from pathlib import Path
from typing import Any

import psycopg
import redis
from celery import Celery

from tests.support.servers import Postgres, Redis

from ..stepwell_engine import service, service_environment
from . import app, coverage, interfaces
from .endpoint import endpoint
from .interfaces import Case
from .world import World

SIZES = (10, 100)
BUDGET = 0.025  # seconds after which a case is not repeated, but for its first use
APP = f"{app.__name__}:wf"

_COUNTED = f"""
    select coalesce(sum(calls), 0)::int from pg_stat_statements
    where query !~* '^(begin|commit|rollback|savepoint|release|select [$]1$)|pg_stat_statements'
      and strpos(query, 'version_num') = 0
      and strpos(query, '{interfaces.POLL}') = 0
"""


def measure(case: Case, database: Any) -> tuple[float, float]:
    """The median of the milliseconds and the fewest statements, of all uses but the first."""
    samples: list[tuple[float, int]] = []
    stop = 0.0
    while len(samples) < 2 or (len(samples) < 16 and time.monotonic() < stop):
        if len(samples) == 1:
            stop = time.monotonic() + BUDGET
        action = case.prepare()
        gc.freeze()  # or a collection of what other cases have left falls into this one
        database.execute("select pg_stat_statements_reset()")
        began = time.perf_counter()
        action()
        milliseconds = (time.perf_counter() - began) * 1000
        samples.append((milliseconds, database.execute(_COUNTED).fetchone()[0]))
    times, counts = zip(*samples[1:], strict=True)
    return statistics.median(times) / case.units, min(counts) / case.units


def cases(postgres: Postgres, broker: Redis, n: int, *, fleet: bool) -> Generator[tuple[Case, Any]]:
    """Calls are timed with no worker, which would take the processor and send statements."""
    with ExitStack() as stack:
        url = postgres.create_database()
        stack.callback(postgres.drop_database, url)
        stack.enter_context(redis.Redis.from_url(broker.url)).flushdb()
        os.environ.update(
            STEPWELL_DATABASE_URL=url,
            STEPWELL_BROKER_URL=broker.url,
            STEPWELL_APP=APP,
        )
        wf = stack.enter_context(closing(reload(app).wf))
        wf.migrate()
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        database.execute("create extension pg_stat_statements")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inline = stack.enter_context(closing(app.create(dispatch="inline")))
        w = World(inline, n, folder, stack.enter_context(endpoint()))
        if fleet:
            environment = service_environment(url, broker.url, APP)
            stack.enter_context(service(environment, "worker", "--concurrency", "2"))
            stack.enter_context(service(environment, "beat"))
            producer = stack.enter_context(Celery(broker=broker.url, set_as_current=False))
            groups = [interfaces.runs(w, wf, database), interfaces.tasks(w, producer, database)]
        else:
            groups = [interfaces.python(w, wf), interfaces.http(w, wf), interfaces.commands(w)]
        yield from ((case, database) for group in groups for case in group)


def main(words: list[str]) -> None:
    if faults := coverage.faults(app.wf):
        sys.exit("\n".join(faults))
    logging.getLogger("stepwell").setLevel(logging.CRITICAL)  # some steps are meant to fail
    rows: dict[tuple[str, ...], list[tuple[float, float]]] = {}
    with Postgres() as postgres, Redis() as broker:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("alter system set shared_preload_libraries = pg_stat_statements")
        postgres.stop()
        postgres.start()
        for fleet, n in ((fleet, n) for fleet in (False, True) for n in SIZES):
            with closing(cases(postgres, broker, n, fleet=fleet)) as each:
                for case, database in each:
                    if any(word in f"{case.through}: {case.name}" for word in words or [""]):
                        rows.setdefault(case[:3], []).append(measure(case, database))
    print("| Through | Operation | What grows | Usual, ms | Tenfold, ms | Statements |")
    print("|---|---|---|---|---|---|")
    for row, ((usual, few), (tenfold, many)) in rows.items():
        counts = f"{few:.0f}" if round(few) == round(many) else f"{few:.0f} or {many:.0f}"
        print(f"| {' | '.join(row)} | {usual:.1f} | {tenfold:.1f} | {counts} |")


if __name__ == "__main__":
    main(sys.argv[1:])
