"""Migrations that run at once, are killed, meet a lock, and upgrade a database in use."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import alembic.command  # noqa: F401 - once here, and not in every fork
import pytest
from sqlalchemy import Engine, event, inspect

from stepwell import StepwellError
from stepwell.workflows.store import migrating
from tests.fleet.waiting import PATIENCE, until
from tests.support.graphs import chain, node, publish

from .catalogue import described
from .releases import CURRENT, LATER, connect, stamp

FORK = multiprocessing.get_context("fork")
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock'"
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


def ask(wf, query):
    with connect(wf.database_url) as connection:
        return connection.exec_driver_sql(query).scalars().all()


def fill(wf):
    """Gives an instance that has ended and one that waits."""
    wf.migrate()
    publish(wf, "flow", chain(node("reply", "wait", {"event": "reply", "timeout": "P1D"})))
    ended, waiting = wf.start("flow").id, wf.start("flow").id
    wf.signal(ended, "reply")
    return ended, waiting


def test_processes_that_migrate_at_once_apply_each_revision_once(wf, upgrade_the_code):
    together = FORK.Barrier(3).wait
    assert migrate_in_processes(wf, 3, together) == [0] * 3
    assert ask(wf, "SELECT * FROM stepwell_version") == [CURRENT]
    fill(wf)
    upgrade_the_code()
    assert migrate_in_processes(wf, 3, together) == [0] * 3
    assert ask(wf, "SELECT * FROM stepwell_version") == [LATER]
    assert ask(wf, "SELECT name FROM stepwell_definitions") == ["flow!"]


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
    for words in ("stepwell_definitions_named", "UPDATE stepwell_version"):
        assert migrate_in_processes(wf, 1, killed_after(words)) == [-signal.SIGKILL]
        with connect(wf.database_url) as connection:
            assert described(connection) == before
        assert ask(wf, "SELECT * FROM stepwell_version") == [CURRENT]
        assert ask(wf, "SELECT name FROM stepwell_definitions") == ["flow"]


def test_a_later_revision_upgrades_a_filled_database(wf, upgrade_the_code):
    ended, waiting = fill(wf)
    history = wf.instances.get(ended)
    upgrade_the_code()
    wf.migrate()
    assert ask(wf, "SELECT note FROM stepwell_instances") == ["flow", "flow"]
    assert wf.instances.get(ended) == history
    wf.signal(waiting, "reply")
    assert wf.instances.get(waiting).path == history.path == ["start", "reply", "done"]


def test_a_database_of_a_later_release_is_not_touched(wf):
    wf.migrate()
    stamp(wf.database_url, LATER)
    with pytest.raises(StepwellError, match="schema_too_new.*pip install --upgrade"):
        wf.migrate()
    assert ask(wf, "SELECT * FROM stepwell_version") == [LATER]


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
    assert ask(wf, "SELECT name FROM stepwell_definitions") == ["flow!"]


def test_a_migration_that_never_gets_its_lock_gives_up(wf, upgrade_the_code, monkeypatch):
    fill(wf)
    upgrade_the_code()
    monkeypatch.setattr(migrating, "PATIENCE", 1.0)
    with connect(wf.database_url) as writer:
        writer.exec_driver_sql("UPDATE stepwell_definitions SET owner = owner")
        with pytest.raises(StepwellError, match="database_unavailable.*(nothing was migr|locked)"):
            wf.migrate()
    assert ask(wf, "SELECT * FROM stepwell_version") == [CURRENT]
