"""`stepwell init`, and the two pages that build on it."""

import json
import re
import shlex
import sys
from contextlib import closing
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from stepwell.cli import main
from tests.cli.support import ROOT, Running, until

pytest_plugins = ["pytester"]

FILES = [
    "workflow_app.py",
    "flows/expense.json",
    "tests/test_expense.py",
    "pytest.ini",
    ".gitignore",
    "stepwell.schema.json",
]


@pytest.fixture
def cli(project, capfd):
    """Runs a command line as a new process would see the project, and gives what it printed."""

    def run(line, status=0):
        capfd.readouterr()
        try:
            assert main(shlex.split(line)[1:]) == status, capfd.readouterr()
        finally:
            sys.modules.pop("workflow_app", None)
        return "".join(capfd.readouterr())

    return run


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_the_printed_commands_work(project, cli, monkeypatch, tmp_path):
    printed = cli("stepwell init 'my app'")
    enter, test, dev, again, start, pending = re.findall(r"^  (.*)", printed, re.MULTILINE)
    assert (test, again) == ("pytest", enter)
    monkeypatch.chdir(shlex.split(enter)[1])
    assert sorted(map(str, contents())) == sorted(FILES)
    project.runpytest().assert_outcomes(passed=2, warnings=0)

    with closing(Running(shlex.split(dev)[1:], tmp_path / "dev.log", {})) as running:
        running.expect("Ready")
        instance = cli(start).split()[1]
        approval = until(lambda: re.search(r"(\w{26}) +Expense claim", cli(pending)))[1]
        export, *lines = blocks("getting-started.md", "sh")[2].splitlines()
        monkeypatch.setenv(*export.split()[1].split("="))
        assert [f"{line} --app workflow_app:wf" for line in lines[:2]] == [start, pending]
        cli(lines[2].replace("APPROVAL_ID", approval))
        until(lambda: '"paid": "120"' in cli(lines[3].replace("INSTANCE_ID", instance)))


def test_no_file_is_overwritten(cli):
    assert json.loads(cli("stepwell init --json"))["written"] == FILES
    for name in ("workflow_app.py", ".gitignore"):
        Path(name).write_text("# mine\n")
    before = contents()
    again = json.loads(cli("stepwell init --json"))
    assert (again["written"], again["kept"], contents()) == ([], FILES, before)
    assert [note.split()[:2] for note in again["notes"]] == [
        ["workflow_app.py", "is"],
        ["add", ".stepwell/"],
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["checks"]\n'),
        ("pytest.ini", "[pytest]\ntestpaths = checks\n"),
        ("setup.cfg", "[tool:pytest]\ntestpaths = checks\n"),
    ],
)
def test_a_projects_own_pytest_configuration_stays_in_force(project, cli, name, text):
    Path(name).write_text(text)
    project.makepyfile(**{"checks/test_mine": "def test_mine(): pass"})
    test = json.loads(cli("stepwell init --json"))["next"][0]
    project.runpytest(*test.split()[1:]).assert_outcomes(passed=2)
    project.runpytest().assert_outcomes(passed=1)


def test_a_folder_that_cannot_be_written_is_named(cli):
    Path("taken").write_text("")
    assert "unwritable_file: taken" in cli("stepwell init taken", status=1)


def test_getting_started_leads_to_a_passing_test_of_ones_own(project, cli, monkeypatch):
    make, enter, _ = blocks("getting-started.md", "sh")[0].splitlines()
    cli(make)
    monkeypatch.chdir(enter.split()[1])
    files = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page("getting-started.md"), re.DOTALL)
    for name, text in files:
        with Path(name).open("a") as file:
            file.write(text)
    validate, schema = blocks("getting-started.md", "sh")[3].splitlines()
    cli(validate)
    editor = Draft202012Validator(json.loads(Path("stepwell.schema.json").read_text()))
    editor.validate(json.loads(Path("flows/expense.json").read_text()))
    flow = Path("flows/order.json")
    assert not editor.is_valid(json.loads(flow.read_text()))
    Draft202012Validator(json.loads(cli(schema.split(">")[0]))).validate(
        json.loads(flow.read_text())
    )
    project.runpytest().assert_outcomes(passed=3)

    flow.write_text(flow.read_text().replace("P3D", "P4D"))
    result = project.runpytest("tests/test_order.py")
    (shown,) = blocks("testing.md", "text")
    result.stdout.fnmatch_lines(
        [f"E*{line}" for line in re.sub(r"\w{26}", "*", shown).splitlines()]
    )


def test_the_examples_of_the_testing_page_pass(project, cli):
    cli("stepwell init")
    assert blocks("testing.md", "ini") == [Path("pytest.ini").read_text()]
    code = "\n".join(blocks("testing.md", "python"))
    result = project.runpytest(project.makepyfile(test_page=code))
    result.assert_outcomes(passed=code.count("def test_"))
