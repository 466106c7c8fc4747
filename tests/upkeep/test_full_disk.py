"""A full disk is named by the doctor, by a call and, once, by the log."""

import shutil
from contextlib import closing

import pytest

from stepwell import StepwellError, Workflows
from tests.chaos.cluster import OnDisk
from tests.chaos.disk import Disk
from tests.support.graphs import chain, publish


def errors(wf):
    return [each.code for each in wf.doctor().findings if each.severity == "error"]


def test_postgresqls_full_disk_is_an_error_for_the_doctor_and_is_logged_once(caplog):
    with (
        closing(Disk()) as disk,
        OnDisk(disk) as server,
        closing(Workflows(database_url=server.url, dispatch="inline")) as wf,
    ):
        wf.migrate()
        publish(wf, "flow", chain())
        assert errors(wf) == []
        disk.fill(copy_on_write=False)
        assert errors(wf) == ["disk_full"]
        for _ in range(3):
            with pytest.raises(StepwellError, match="database_unavailable.*disk is full"):
                wf.start("flow")
        assert caplog.text.count("disk is full") == 1
        disk.free()
        assert (wf.start("flow").created, errors(wf)) == (True, [])


def test_so_is_sqlites(sqlite_url, monkeypatch):
    with closing(Workflows(database_url=sqlite_url, dispatch="inline")) as wf:
        assert errors(wf) == []
        usage = shutil.disk_usage(".")._replace(free=4096)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
        assert errors(wf) == ["disk_full"]
