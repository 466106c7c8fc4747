"""A PostgreSQL whose every flush of the WAL takes 2 ms longer."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.servers import Postgres
from tests.support.shims import build_shim

from .workload import BenchmarkError

DELAY = 0.002  # as in slow_disk.c


class _Preloaded(Postgres):
    def __init__(self, library: Path) -> None:
        super().__init__(durable=True)
        self._library = library

    def _environment(self) -> dict[str, str]:
        return {**super()._environment(), "LD_PRELOAD": str(self._library)}


@contextmanager
def running() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        library = build_shim(Path(__file__).with_suffix(".c"), Path(folder))
        with _Preloaded(library) as postgres:
            check(postgres)
            yield postgres


def check(postgres: Postgres) -> None:
    if (seconds := quickest_commit(postgres)) < DELAY:
        raise BenchmarkError(
            f"the slow disk took a commit in {seconds * 1000:.2f} ms, so PostgreSQL "
            "has not loaded the delay or does not flush with fdatasync"
        )


def quickest_commit(postgres: Postgres) -> float:
    """Load can only add to it, so a busy machine does not pass for a slow disk."""
    seconds = []
    with psycopg.connect(postgres.url, autocommit=True) as database:
        database.execute("create table commits ()")
        for _ in range(50):
            began = time.perf_counter()
            database.execute("insert into commits default values")
            seconds.append(time.perf_counter() - began)
        database.execute("drop table commits")
    return min(seconds)
