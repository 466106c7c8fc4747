"""A backup that was taken under load, restored beside an empty broker."""

import sqlite3
import subprocess
from contextlib import closing

from tests.fleet.fleet import Fleet, attempts
from tests.fleet.waiting import until
from tests.support.graphs import node
from tests.support.servers import find_program

from .load import NODES, finished, load


def copy_database(source, target):
    if source.drivername == "sqlite":
        with (
            closing(sqlite3.connect(source.database)) as original,
            closing(sqlite3.connect(target.database)) as copy,
        ):
            original.backup(copy)
        return
    source, target = (str(url.set(drivername="postgresql")) for url in (source, target))
    dump = subprocess.check_output([find_program("pg_dump"), "--format=custom", source])
    restore = [find_program("pg_restore"), "--clean", "--single-transaction", "--dbname", target]
    subprocess.run(restore, input=dump, check=True)


def test_a_restored_backup_finishes_its_work_and_repeats_no_effect(new_fleet, server, tmp_path):
    old = new_fleet(server, lease=3)
    flow = old.publish(*NODES)
    old.staff("-c2")
    (folder := tmp_path / "restored").mkdir()
    with closing(Fleet(folder, postgres=server, lease=3)) as new:
        held = old.start(node("pay", "t.pay_then_hold"))
        old.called(held)
        with load(old, flow):
            until(lambda: old.wf.instances.count(definition=flow, status="completed"))
            copy_database(old.wf.database_url, new.wf.database_url)
        for process in old.processes:
            process.teardown()

        new.wf.migrate()
        stored = new.wf.instances.count(definition=flow)
        assert 0 < new.wf.instances.count(definition=flow, status="completed") < stored
        new.journal.open(held)
        new.staff()
        finished(new, flow, stored)
        assert attempts(new.completed(held), "pay") == ["lease_expired", "completed"]
        assert new.receipts(held) == [1]
