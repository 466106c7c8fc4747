"""The commands of upkeep."""

import io
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stepwell.testing import Harness
from tests.cli.conftest import _own_folder, cli, wf
from tests.engine.test_schedules import scheduled
from tests.support.graphs import chain, publish, template
from tests.test_docs import test_a_pages_examples_run_in_order as run_examples
from tests.upkeep.support import DAY, ids, rows_with, waiting

__all__ = ["_own_folder", "cli", "wf"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def order(wf):
    wf.subjects.put("order", 7, {"total": "12.50"})
    return wf.start(publish(wf, "flow", waiting(), "order"), ("order", 7)).id


def test_the_manuals_examples_run():
    run_examples("upkeep.md")


def test_doctor_fails_on_an_error_and_when_strict_on_a_warning(cli, wf):
    wf.sweep()
    result = cli("doctor")
    assert (result.status, cli("doctor", "--strict").status) == (0, 1)
    assert result.lines[0].startswith("warning: inline_dispatch: ")
    publish(wf, "flow", chain(), "order")
    del wf.runtime.subjects.types["order"]
    result = cli("doctor", "--json")
    assert (result.status, result.json["passes"]) == (1, False)
    assert result.json["findings"][0]["code"] == "definition_broken"


def test_prune_counts_then_deletes(cli, wf):
    with Harness(wf, datetime.now(UTC) - 40 * DAY):
        wf.start(publish(wf, "flow", chain()))
    assert "no_retention" in cli("prune").err
    assert cli("prune", "--older-than", "30").status == 2
    assert cli("prune", "--older-than", "6w").lines == ["Nothing to prune."]
    assert cli("prune", "--older-than", "30d", "--dry").lines == ["Would delete:", "instances 1"]
    assert (cli("prune", "--older-than", "30d", "--json").json["instances"], ids(wf)) == (1, set())


def test_export_data_writes_json_lines_and_overwrites_no_file(cli, order):
    lines = cli("export-data", "--subject", "order:7").out.splitlines()
    tables = [json.loads(line)["table"] for line in lines]
    assert sorted(tables) == ["instances", "records", "step_runs", "waits"]
    assert cli("export-data", "--subject", "order:7", "-o", "7.jsonl", "--json").json["rows"] == 4
    file = Path("7.jsonl")
    assert (file.read_text().splitlines(), file.stat().st_mode & 0o777) == (lines, 0o600)
    assert "File exists" in cli("export-data", "--subject", "order:7", "-o", file).err
    assert "give an owner or a subject" in cli("export-data").err


def test_erase_shows_the_counts_and_asks_first(cli, wf, order, monkeypatch):
    erase = ("erase", "--subject", "order:7")
    assert cli(*erase, "--dry", "--json").json["cancelled"] == 1
    assert "add --yes" in cli(*erase).err
    monkeypatch.setattr(sys, "stdin", Terminal("n\n"))
    declined = cli(*erase)
    assert (declined.status, declined.lines[:2]) == (1, ["Would erase:", "instances 1"])
    assert ids(wf) == {order}
    monkeypatch.setattr(sys, "stdin", Terminal("y\n"))
    assert (cli(*erase, "--user", "ada", "--reason", "request 12").status, ids(wf)) == (0, set())
    assert rows_with(wf, "request 12").keys() == {"audit"}
    assert cli(*erase, "--yes").lines == ["Nothing was held."]


def test_a_script_that_erases_is_warned_that_no_app_is_told(cli, wf, order, monkeypatch):
    monkeypatch.delenv("STEPWELL_APP")
    monkeypatch.setenv("STEPWELL_DATABASE_URL", str(wf.database_url))
    assert "no listener of yours" in cli("erase", "--subject", "order:7", "--yes").err


def test_schedules_are_previewed_backfilled_and_listed(cli, wf):
    nightly = scheduled(cron="0 2 * * *", timezone="Europe/Bratislava")
    Path("flow.json").write_text(json.dumps(template("flow", nightly)))
    ahead = ("--since", "2020-07-01", "--count", 1)
    assert cli("schedules", "preview", "flow.json", *ahead).lines == [
        "Europe/Bratislava UTC",
        "Wed 2020-07-01 02:00 CEST 2020-07-01 00:00:00Z",
    ]
    publish(wf, "flow", nightly)
    assert cli("schedules", "preview", "flow", *ahead, "--json").json == [
        "2020-07-01T02:00:00+02:00"
    ]
    backfill = ("schedules", "backfill", "flow", "--since", "2020-07-01", "--until", "2020-07-03")
    assert cli(*backfill, "--dry").lines[-1] == "Slots would start: 2; already run: 0"
    assert cli("schedules", "history", "flow").lines == ["No slot has come yet."]
    assert (len(cli(*backfill, "--json").json["started"]), len(ids(wf))) == (2, 2)
    assert cli("schedules", "history", "flow").lines[1] == "2020-07-02 00:00:00Z backfilled"
