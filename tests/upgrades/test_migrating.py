"""Migrations that run at once, are killed, meet a lock, and upgrade a database in use."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import alembic.command  # noqa: F401 - once here, and not in every fork
import pytest
from sqlalchemy import Engine, event, inspect

from stepwell import StepwellError, Workflows
from stepwell.workflows.db import migrating, schema
from tests.fleet.waiting import PATIENCE, until
from tests.support.graphs import chain, node, publish
from tests.support.pgbouncer import PgBouncer

from .catalogue import described
from .releases import CURRENT, EARLIER, LATER, ask, connect, stamp

FORK = multiprocessing.get_context("fork")
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock'"
BUILDING = "SELECT pid FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'"
RESUMED = (  # another has the lock, and has come as far as the index
    "SELECT pid FROM pg_stat_activity WHERE pid NOT IN ({}, pg_backend_pid())"
    " AND query ~ 'JOIN pg_locks|INDEX CONCURRENTLY'"
)
on_postgres = pytest.mark.parametrize("server", ["postgres"], indirect=True)


def migrate_in_processes(wf, count, first):
    """Gives their exit codes."""

    def run():
        first()
        wf.migrate()

    processes = [FORK.Process(target=run, daemon=True) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(PATIENCE)
    return [process.exitcode for process in processes]


def killed_after(words):
    def kill(_connection, _cursor, statement, *_):
        if words in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    return lambda: event.listen(Engine, "after_cursor_execute", kill)


def fill(wf):
    """Gives an instance that has ended and one that waits."""
    wf.migrate()
    publish(wf, "flow", chain(node("reply", "wait", {"event": "reply", "timeout": "P1D"})))
    ended, waiting = wf.start("flow").id, wf.start("flow").id
    wf.signal(ended, "reply")
    return ended, waiting


def assert_is_whole(wf):
    """The later revision is done, with each of its indexes there once and in use."""
    wf.runtime.database.check()
    query = "SELECT name FROM sqlite_master WHERE type = 'index' AND name GLOB '*_note' ORDER BY 1"
    if wf.database_url.get_backend_name() == "postgresql":
        query = (
            "SELECT concat(indexrelid::regclass, CASE WHEN NOT indisvalid THEN ' invalid' END)"
            " FROM pg_index WHERE indexrelid::regclass::text ~ '_note(_|$)' ORDER BY 1"
        )
    assert ask(wf, query) == ["stepwell_definitions_note", "stepwell_instances_note"]


@contextmanager
def old_snapshot(url):
    """An index build waits for this to end, though it holds no lock on any table."""
    with connect(url) as report:
        report.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        report.exec_driver_sql("SELECT 1")
        yield


def test_processes_that_migrate_at_once_apply_each_revision_once(wf, upgrade_the_code):
    together = FORK.Barrier(3).wait
    assert migrate_in_processes(wf, 3, together) == [0] * 3
    assert ask(wf, "SELECT version_num FROM stepwell_version") == [CURRENT]
    fill(wf)
    upgrade_the_code()
    assert migrate_in_processes(wf, 3, together) == [0] * 3
    assert ask(wf, "SELECT version_num FROM stepwell_version") == [LATER]
    assert_is_whole(wf)


def test_a_first_migration_that_is_killed_leaves_nothing(wf):
    for words in ("CREATE TABLE stepwell_events", "INSERT INTO stepwell_version"):
        assert migrate_in_processes(wf, 1, killed_after(words)) == [-signal.SIGKILL]
        with connect(wf.database_url) as connection:
            assert inspect(connection).get_table_names() == []
    ended, _ = fill(wf)
    assert wf.instances.get(ended).status == "completed"


def test_an_upgrade_that_is_killed_changes_nothing(wf, upgrade_the_code):
    fill(wf)
    upgrade_the_code()
    with connect(wf.database_url) as connection:
        before = described(connection)
    for words in ("CREATE TABLE stepwell_notes", "UPDATE stepwell_version"):
        assert migrate_in_processes(wf, 1, killed_after(words)) == [-signal.SIGKILL]
        with connect(wf.database_url) as connection:
            assert described(connection) == before
        assert ask(wf, "SELECT version_num FROM stepwell_version") == [CURRENT]


def test_a_later_revision_upgrades_a_filled_database(wf, upgrade_the_code):
    ended, waiting = fill(wf)
    history = wf.instances.get(ended)
    upgrade_the_code()
    wf.migrate()
    assert ask(wf, "SELECT note FROM stepwell_instances") == ["none", "none"]
    assert wf.instances.get(ended) == history
    wf.signal(waiting, "reply")
    assert wf.instances.get(waiting).path == history.path == ["start", "reply", "done"]


def test_tables_that_have_lost_something_of_this_release_are_not_touched(wf):
    wf.migrate()
    stamp(wf.database_url, LATER)
    with pytest.raises(StepwellError, match="schema_too_new.*pip install --upgrade"):
        wf.migrate()
    assert ask(wf, "SELECT version_num FROM stepwell_version") == [LATER]


@on_postgres
def test_queries_pass_a_migration_that_waits_for_a_lock(wf, upgrade_the_code):
    """It gets the lock of the instances, and then waits for that of the definitions."""
    fill(wf)
    upgrade_the_code()
    with ThreadPoolExecutor() as pool, connect(wf.database_url) as report:
        report.exec_driver_sql("SELECT * FROM stepwell_definitions")
        migration = pool.submit(wf.migrate)
        for table in ("stepwell_instances", "stepwell_definitions"):
            until(lambda: ask(wf, WAITING) == [1])
            with connect(wf.database_url) as other:
                other.exec_driver_sql(f"SET statement_timeout = '{PATIENCE / 3}s'")
                assert other.exec_driver_sql(f"UPDATE {table} SET owner = owner").rowcount
        assert not migration.done()
    migration.result()
    assert_is_whole(wf)


def test_a_migration_that_never_gets_its_lock_gives_up(wf, upgrade_the_code, monkeypatch):
    fill(wf)
    upgrade_the_code()
    monkeypatch.setattr(migrating, "PATIENCE", 1.0)
    with connect(wf.database_url) as writer:
        writer.exec_driver_sql("UPDATE stepwell_definitions SET owner = owner")
        with pytest.raises(StepwellError, match="database_unavailable.*(kept it waiting|locked)"):
            wf.migrate()
    assert ask(wf, "SELECT version_num FROM stepwell_version") == [CURRENT]


def test_an_older_release_runs_on_tables_that_only_add(wf, upgrade_the_code, monkeypatch):
    _, waiting = fill(wf)
    upgrade_the_code()
    wf.migrate()
    monkeypatch.setattr(schema, "REVISION", CURRENT)
    wf.migrate()
    assert ask(wf, "SELECT version_num FROM stepwell_version") == [LATER]
    assert_is_whole(wf)
    wf.signal(waiting, "reply")
    assert wf.instances.get(waiting).status == "completed"
    assert "error" not in {finding.severity for finding in wf.doctor().findings}


def test_a_removal_shuts_out_only_the_code_that_is_too_old(wf, upgrade_the_code, monkeypatch):
    fill(wf)
    upgrade_the_code(f'oldest = "{CURRENT}"\ndef upgrade(): pass')
    wf.migrate()
    monkeypatch.setattr(schema, "REVISION", CURRENT)
    wf.runtime.database.check()
    monkeypatch.setattr(schema, "REVISION", EARLIER)
    for call in (wf.runtime.database.check, wf.migrate):
        with pytest.raises(StepwellError, match=f"schema_too_new.*revision {CURRENT} or later"):
            call()


@on_postgres
def test_writes_go_on_while_an_index_is_built(wf, upgrade_the_code, monkeypatch):
    _, waiting = fill(wf)
    upgrade_the_code()
    monkeypatch.setattr(schema, "TRUSTED_FOR", 0)
    with ThreadPoolExecutor() as pool, old_snapshot(wf.database_url):
        migration = pool.submit(wf.migrate)
        until(lambda: ask(wf, BUILDING))
        with pytest.raises(StepwellError, match="not_migrated.*indexes are not built yet"):
            wf.runtime.database.check()
        with monkeypatch.context() as older:
            older.setattr(schema, "REVISION", CURRENT)
            wf.migrate()  # neither waits nor fails
            wf.signal(waiting, "reply")
            assert wf.instances.get(waiting).status == "completed"
        assert not migration.done()
    migration.result()
    assert_is_whole(wf)


@on_postgres
@pytest.mark.parametrize(
    ("build", "pooled"), [("goes_on", False), ("is_ended", False), ("goes_on", True)]
)
def test_a_migration_killed_in_a_build_is_finished_by_two_more(
    wf, server, empty_url, upgrade_the_code, pooled, build
):
    fill(wf)
    upgrade_the_code()
    with ExitStack() as stack:
        url = empty_url
        if pooled:
            url = stack.enter_context(PgBouncer(server.port, default_pool_size=3)).through(url)
        again = stack.enter_context(closing(Workflows(database_url=url, pgbouncer=pooled)))
        first, *others = (FORK.Process(target=again.migrate, daemon=True) for _ in range(3))
        deadlocks = server.log().count("deadlock detected")
        with old_snapshot(empty_url):
            first.start()
            [builder] = until(lambda: ask(wf, BUILDING))
            others[0].start()
            first.kill()
            if build == "is_ended":  # which leaves an invalid index
                ask(wf, f"SELECT pg_terminate_backend({builder})")
            others[1].start()
            until(lambda: ask(wf, RESUMED.format(builder)))
        for process in (first, *others):
            process.join(PATIENCE)
        assert [process.exitcode for process in others] == [0, 0]
        assert server.log().count("deadlock detected") == deadlocks
        assert_is_whole(wf)
        with connect(url) as next_client:
            assert next_client.exec_driver_sql("SHOW lock_timeout").scalar() == "0"


@on_postgres
def test_a_migration_killed_between_its_steps_is_finished(wf, upgrade_the_code):
    fill(wf)
    upgrade_the_code()
    for words in ("SHOW", "stepwell_instances_note ON", "definitions_note ON", "SET indexing"):
        assert migrate_in_processes(wf, 1, killed_after(words)) == [-signal.SIGKILL]
        with pytest.raises(StepwellError, match="not_migrated.*indexes"):
            wf.runtime.database.check()
    wf.migrate()
    assert_is_whole(wf)


@on_postgres
def test_a_build_that_gives_up_says_why_and_is_finished_later(wf, upgrade_the_code, monkeypatch):
    fill(wf)
    upgrade_the_code()
    with old_snapshot(wf.database_url), monkeypatch.context() as hurried:
        hurried.setattr(migrating, "PATIENCE", 1.0)
        with pytest.raises(StepwellError, match="database_unavailable.*kept it waiting"):
            wf.migrate()
    wf.migrate()
    assert_is_whole(wf)


@on_postgres
def test_a_long_build_keeps_its_lock_past_every_time_limit(
    wf, server, empty_url, upgrade_the_code, monkeypatch
):
    fill(wf)
    upgrade_the_code()
    monkeypatch.setattr(migrating, "PATIENCE", 2.0)  # for which its transaction may stand idle
    long_held = (
        "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE locktype = 'advisory' AND now() - xact_start > '2.5s'"
    )
    with PgBouncer(server.port) as pooler, ThreadPoolExecutor() as pool:
        settings = {"database_url": pooler.through(empty_url), "database_timeout": 1}
        with closing(Workflows(**settings, pgbouncer=True)) as pooled:
            with old_snapshot(empty_url):
                migration = pool.submit(pooled.migrate)
                until(lambda: ask(wf, long_held) or migration.done())
            migration.result()
    assert_is_whole(wf)
