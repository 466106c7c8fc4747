"""Times what a start adds to a transaction of the application's, beside a start on its own.

python -m benchmarks.hosts
"""

import asyncio
import statistics
import time
from collections.abc import Callable
from contextlib import closing

import django
from django.conf import settings
from django.db import connection, transaction
from sqlalchemy import URL, make_url, text
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from stepwell import Workflows
from tests.support.servers import Postgres, Redis

SAMPLES, WARM_UP = 500, 50
OWN_WRITE = "INSERT INTO orders DEFAULT VALUES"


def report(name: str, seconds: list[float]) -> None:
    cuts = statistics.quantiles(seconds[WARM_UP:], n=100)
    print(f"{name:<44}{cuts[49] * 1000:6.2f} ms median{cuts[94] * 1000:7.2f} ms p95")


def measure(name: str, call: Callable[[], object]) -> None:
    seconds = []
    for _ in range(WARM_UP + SAMPLES):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    report(name, seconds)


def time_django(url: URL, broker_url: str) -> None:
    place = {"NAME": url.database, "USER": url.username, "HOST": url.host, "PORT": url.port}
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **place}})
    django.setup()
    connection.cursor().execute("CREATE TABLE orders (id serial PRIMARY KEY)")

    def order(*, starts: bool) -> None:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(OWN_WRITE)
            if starts:
                wf.start("flow")

    with closing(Workflows(django=True, broker_url=broker_url)) as wf:
        measure("Django: atomic() with an insert", lambda: order(starts=False))
        measure("Django: the same with a start", lambda: order(starts=True))


def time_asyncpg(wf: Workflows, url: URL) -> None:
    engine = create_async_engine(url.set(drivername="postgresql+asyncpg"))
    sessions = async_sessionmaker(engine)

    async def order(*, starts: bool) -> None:
        async with sessions.begin() as session:
            await session.execute(text(OWN_WRITE))
            if starts:
                await wf.aio.start("flow", session=session)

    with asyncio.Runner() as loop:
        measure("asyncpg: session.begin() with an insert", lambda: loop.run(order(starts=False)))
        measure("asyncpg: the same with a start", lambda: loop.run(order(starts=True)))
        loop.run(engine.dispose())


def main() -> None:
    with Postgres() as postgres, Redis() as redis:
        url = make_url(postgres.create_database())
        with closing(Workflows(database_url=url, broker_url=redis.url)) as wf:
            wf.migrate()
            wf.definitions.create("flow")
            wf.definitions.publish("flow")
            measure("A start on its own", lambda: wf.start("flow"))
            time_django(url, redis.url)
            time_asyncpg(wf, url)


if __name__ == "__main__":
    main()
