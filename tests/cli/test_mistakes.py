import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from stepwell import Workflows
from stepwell.cli.program import program
from tests.cli.support import STEPWELL
from tests.support.graphs import chain, node, publish
from tests.support.servers import free_port

MISTAKES = [
    ("start shp", "unknown_definition", 'did you mean "ship"?'),
    ("start ship", "invalid_trigger_input", "boxes"),
    ("start ship --input {boxes:1}", "invalid_json", "--input is not valid JSON"),
    ("start ship --input [1]", "invalid_trigger_input", "input"),
    ("start ship --input @none.json", "unreadable_file", "No such file"),
    ("start ship --subject 7", "usage", "type:id"),
    ("start ship --subject odrer:7", "unknown_subject_type", 'did you mean "order"?'),
    ("start ship --timeout nan", "usage", "--timeout"),
    ("start", "usage", "KEY"),
    ("strat", "usage", "start"),
    ("emit order.paid --payload 3", "invalid_payload", "payload"),
    ("signal nope order.paid", "unknown_instance", "nope"),
    ("show nope", "unknown_instance", "nope"),
    ("show \udcff", "invalid_argument", "id"),
    ("cancel nope", "unknown_instance", "nope"),
    ("cancel nope --children some", "usage", "awaited"),
    ("retry nope", "unknown_instance", "nope"),
    ("list --status wating", "invalid_argument", 'did you mean "waiting"?'),
    ("list --limit 0", "invalid_argument", "from 1 to"),
    ("sync nowhere", "source_missing", "nowhere"),
    ("refused resend nope", "unknown_refusal", "nope"),
    ("list --app nowhere:wf", "invalid_app", "no module nowhere"),
    ("--app shop.py list", "invalid_app", "module:attribute"),
    ("--app shop_under_test:fw refused list", "invalid_app", '"fw"'),
]


@pytest.mark.parametrize(("command", "code", "hint"), MISTAKES, ids=ascii)
def test_a_mistake_gives_one_message_and_stores_nothing(cli, wf, command, code, hint):
    inputs = [{"name": "boxes", "type": "integer", "required": True}]
    publish(wf, "ship", chain(trigger={"trigger": "manual", "inputs": inputs}))

    plain, as_json = cli(*command.split()), cli(*command.split(), "--json")

    assert plain.status == as_json.status == (2 if code == "usage" else 1)
    assert plain.out == as_json.out == ""
    error = json.loads(as_json.err)
    assert (error["code"], plain.err) == (code, f"error: {code}: {error['message']}\n")
    assert hint in error["message"]
    assert wf.instances.count() == 0


@pytest.mark.parametrize("command", ["list", "migrate"])
@pytest.mark.parametrize(
    ("setting", "url", "code"),
    [
        ("DATABASE", "postgresql://u:hunter2@127.0.0.1:{port}/db", "database_unavailable"),
        ("DATABASE", "postgresql://u:hunter2@127.0.0.1:{port}/db?sslmod=x", "invalid_setting"),
        ("DATABASE", "postgresql://u:hunter2@127.0.0.1:port/db", "invalid_setting"),
        ("DATABASE", "postgre//u:hunter2@127.0.0.1", "invalid_setting"),
        ("DATABASE", "sqlite:///no/such/folder.db", "database_unavailable"),
        ("BROKER", "redsi://:hunter2@127.0.0.1:{port}", "invalid_setting"),
    ],
)
def test_a_bad_url_is_named_without_its_password(cli, monkeypatch, command, setting, url, code):
    monkeypatch.setenv(f"STEPWELL_{setting}_URL", url.format(port=free_port()))
    result = cli(command)
    assert result.status == 1
    assert result.err.startswith(f"error: {code}: ")
    assert result.err.count("\n") == 1
    assert "hunter2" not in result.err


def test_an_app_that_raises_is_named_with_its_line(cli):
    Path("broken_shop.py").write_text("\n1 / 0")
    assert "ZeroDivisionError" in (error := cli("list", "--app", "broken_shop:wf").err)
    assert "broken_shop.py, line 2" in error


def test_the_option_overrides_the_variable_on_either_side_of_the_command(cli, wf, monkeypatch):
    publish(wf, "ship", chain())
    monkeypatch.setenv("STEPWELL_APP", "nowhere:wf")
    app = ["--app", "shop_under_test:wf"]
    assert cli(*app, "definitions").lines[1] == "ship active 1 ship"
    assert cli("definitions", *app).lines[1] == "ship active 1 ship"


def test_help_and_version_import_no_engine(cli):
    assert cli("--version").out == "stepwell 0.1.0\n"
    assert "Definitions:" in cli().out
    code = "import sys, stepwell.cli; stepwell.cli.main(['--help']); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"celery", "sqlalchemy", "pydantic", "rich"} & set(imported)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_the_command_quietly(options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([STEPWELL, "list", *options], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_ctrl_c_ends_a_wait_with_one_line(background):
    publish(Workflows(), "slow", chain(node("pause", "delay", {"for": "P1D"})))
    waiting = background("start", "slow", "--wait").expect("Started")
    assert waiting.stop(signal.SIGINT) == 130
    assert waiting.output.splitlines()[1:] == ["error: interrupted: stopped by Ctrl-C or a signal"]


def test_help_and_the_manual_name_every_command(cli):
    listed = {line.split()[0] for line in cli("--help").out.splitlines() if line.startswith("  ")}
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    names = typer.main.get_command(program).commands
    assert [name for name in names if name not in listed or f"`{name}" not in manual] == []
