"""Throwaway servers, and a fresh database of each kind for every test that asks for one."""

import gc
import os
import shutil

import psycopg
import pytest
from sqlalchemy import make_url

from stepwell import Workflows
from stepwell.workflows.operations.observability import counting
from stepwell.workflows.store.tables import metadata
from stepwell.workflows.worker import slots
from tests.support import compiled
from tests.support.keys import SECRET_KEY
from tests.support.servers import Postgres

pytest_plugins = ["tests.marks"]


def pytest_collection_finish():
    """Or the collector walks every imported module and collected test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("STEPWELL_", "CELERY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STEPWELL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("STEPWELL_SECRET_KEY", SECRET_KEY)


@pytest.fixture(autouse=True)
def _unhurried_slots(monkeypatch):
    """Tests that deliver one message expect it to run on, also when the machine pauses."""
    monkeypatch.setattr(slots, "TIME_SLICE", 30)
    monkeypatch.setattr(slots, "PATIENCE", 30)


@pytest.fixture(scope="session", autouse=True)
def _shared_compiled_sql():
    with pytest.MonkeyPatch.context() as monkeypatch:
        compiled.share(monkeypatch)
        yield


@pytest.fixture
def steady_counters(monkeypatch):
    """For a test that counts statements: now and then a write of the counters also folds them."""
    monkeypatch.setattr(counting, "_FOLD_EVERY", 10**9)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _migrated_postgres(postgres):
    url = postgres.create_database()
    Workflows(database_url=url).migrate()
    return url


@pytest.fixture
def postgres_url(_migrated_postgres):
    """Migrated and empty. Emptying one database is much quicker than making another."""
    yield _migrated_postgres
    with psycopg.connect(_migrated_postgres, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = %s AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
            [make_url(_migrated_postgres).database],
        )
        deletes = (f"DELETE FROM {table.name}" for table in reversed(metadata.sorted_tables))
        connection.execute(";".join(["SET synchronous_commit = off", *deletes]))
        hosts = connection.execute(
            "SELECT tablename FROM pg_tables"
            " WHERE schemaname = 'public' AND tablename NOT LIKE 'stepwell%'"
        )
        for (name,) in hosts.fetchall():
            connection.execute(f'DROP TABLE IF EXISTS "{name}" CASCADE')


@pytest.fixture(scope="session")
def _migrated_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "empty.db"
    Workflows(database_url=f"sqlite:///{path}").migrate()
    return path


@pytest.fixture
def sqlite_url(_migrated_sqlite, tmp_path):
    return f"sqlite:///{shutil.copy(_migrated_sqlite, tmp_path / 'test.db')}"


@pytest.fixture(params=["postgres", "sqlite"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")
