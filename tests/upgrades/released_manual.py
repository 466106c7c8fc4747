"""The released commit's docs examples, examples/ and starter still run: `make released-manual`.

They are run by the release's own tests of them, against today's code. The file's name keeps it
out of `make test`.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from .releases import RELEASED_COMMIT, ROOT, check_out

# By their paths under tests/ in the release.
TESTS = [
    "test_docs.py::test_a_pages_examples_run_in_order",
    "approval_links/test_manual.py::test_the_manuals_example_runs",
    "approvals/test_config.py::test_the_manuals_examples_run",
    "authoring/test_commands.py::test_a_pages_examples_run_in_order",
    "calendars/test_manual.py",
    "cli/test_dev.py::test_the_manuals_commands_run_the_example",
    "cli/test_dev.py::test_the_readmes_first_workflow_runs_as_written",
    "dry_runs/test_manual.py",
    "fanout/test_manual.py",
    "fanout/test_orders_example.py",
    "fleet/test_manual.py",
    "flow_control/test_checks.py::test_the_manuals_examples_run",
    "forms/test_commands.py::test_the_manuals_example_runs",
    "hosts/test_examples.py",
    "http_calls/test_publishing.py::test_the_pages_examples_run_in_order",
    "language/test_docs.py::test_every_json_example_publishes",
    "language/test_docs.py::test_the_sample_refusal_is_what_a_user_sees",
    "lifecycles/test_manual.py",
    "notifications/test_manual.py::test_the_pages_examples_run_in_order",
    "observability/test_fleet.py::test_a_trace_and_no_secret_reach_logs_spans_and_flower",
    "observability/test_metrics.py::test_the_manual_lists_every_metric_and_its_example_runs",
    "repair/test_manual.py",
    "task_calls/test_fleet.py::test_a_failure_says_as_much_as_the_tasks_worker_tells",
    "task_calls/test_step.py::test_the_manuals_example_runs",
    "templates/test_manual.py",
    "testkit/test_init.py::test_getting_started_leads_to_a_passing_test_of_ones_own",
    "testkit/test_init.py::test_the_examples_of_the_testing_page_pass",
    "testkit/test_init.py::test_the_printed_commands_work",
    "upkeep/test_cli.py::test_the_manuals_examples_run",
    "webhooks_in/test_manual.py::test_the_examples_run_in_order",
    "webhooks_out/test_docs.py::test_the_pages_examples_run_in_order",
]


class Step(NamedTuple):
    """What a user must do after a break that was made on purpose."""

    words: str  # with which CHANGELOG.md tells it
    take: Callable[[Path], None]  # does it to the release's files
    mends: tuple[str, ...]  # the tests that may fail until then


def replacing(file, old, new):
    def take(release):
        text = (release / file).read_text(encoding="utf-8")
        assert old in text
        (release / file).write_text(text.replace(old, new), encoding="utf-8")

    return take


STEPS = [
    Step(
        "A prefork child that is killed loses its last second of counts",
        replacing(
            "tests/observability/test_fleet.py",
            'total(text, "steps_total") == len(instance.steps)',
            'len(instance.steps) - 2 <= total(text, "steps_total") <= len(instance.steps)',
        ),
        ("observability/test_fleet.py::test_a_trace_and_no_secret_reach_logs_spans_and_flower",),
    )
]

_IMPORT = re.compile(r"^( *)from (stepwell\.[\w.]+) import (\([^)]*\)|[\w, ]+)", re.MULTILINE)

NO_SECRET_KEY = """

@pytest.fixture(autouse=True)
def _the_releases_settings(_no_outside_settings, monkeypatch):
    monkeypatch.delenv("STEPWELL_SECRET_KEY")
"""


def follow_moves(files):
    """The release's tests import internal modules, which may have moved. Its examples do not."""
    renames = ["git", "diff", "-M30%", "--diff-filter=R", "--name-status", RELEASED_COMMIT]
    listed = subprocess.check_output([*renames, "--", "workflows", "tasks"], cwd=ROOT, text=True)
    moved = dict(
        ["stepwell." + path.removesuffix(".py").replace("/", ".") for path in line.split("\t")[1:]]
        for line in listed.splitlines()
    )

    def follow(found):
        indent, module, names = found[1], found[2], found[3].strip("()").split(",")
        lines = []
        for name in filter(None, map(str.strip, names)):
            if new := moved.get(f"{module}.{name.split()[0]}"):
                lines.append(f"import {new} as {name.split()[-1]}")
            else:
                lines.append(f"from {moved.get(module, module)} import {name}")
        return indent + "; ".join(lines)

    for file in files:
        file.write_text(_IMPORT.sub(follow, file.read_text(encoding="utf-8")), encoding="utf-8")


@pytest.fixture
def release(tmp_path):
    """Its pages, examples and tests of them, among today's helpers, which reach into the engine."""
    folder = tmp_path / "release"
    shutil.copytree(ROOT / "tests", folder / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    files = {"tests/" + test.partition("::")[0] for test in TESTS}
    check_out(folder, "README.md", "docs", "examples", "pyproject.toml", *files)
    follow_moves(folder / file for file in files)
    with (folder / "tests/conftest.py").open("a") as conftest:
        conftest.write(NO_SECRET_KEY)
    (folder / ".tools").symlink_to(ROOT / ".tools")
    return folder


def run_pytest(folder, *arguments):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--show-capture=no", *arguments]
    ran = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    return ran.returncode, ran.stdout + ran.stderr


def failures(release, tests):
    """The tests that did not pass, as TESTS names them, and what pytest printed."""
    status, printed = run_pytest(release, "--junitxml=results.xml", *(f"tests/{t}" for t in tests))
    assert status in (0, 1), printed
    cases = ElementTree.parse(release / "results.xml").iter("testcase")
    return {
        "{}.py::{}".format("/".join(case.get("classname").split(".")[1:]), case.get("name"))
        for case in cases
        if {child.tag for child in case} & {"failure", "error", "skipped"}
    }, printed


@pytest.mark.timeout(900)
def test_the_releases_examples_run_or_the_changelog_has_the_step(release):
    broken, printed = failures(release, TESTS)
    mended = {test for step in STEPS for test in step.mends}
    assert broken <= mended, printed

    for step in STEPS:
        assert step.words in " ".join((ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
        step.take(release)
    if mended:
        still_broken, printed = failures(release, sorted(mended))
        assert not still_broken, printed


def test_a_project_that_the_release_began_passes_its_tests(tmp_path):
    starter = check_out(tmp_path, "src/stepwell/starter") / "src/stepwell/starter"
    (starter / "__init__.py").unlink()
    status, printed = run_pytest(starter)
    assert (status, "2 passed" in printed) == (0, True), printed
