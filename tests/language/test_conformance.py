"""The format's conformance cases and sample files, which are kept outside the repository."""

import json
from pathlib import Path

import pytest

from stepwell.workflows.language.conditions import holds
from stepwell.workflows.language.fields import Field
from stepwell.workflows.language.graph import compile_graph
from stepwell.workflows.language.jsondata import checksum, parse
from stepwell.workflows.language.scope import Scope
from stepwell.workflows.language.templates import read_template
from stepwell.workflows.steps.host import host_step

from .support import App, Row, codes, graph_of, instant, scope_of

SHARED = Path(__file__).resolve().parents[3] / "shared"
CASES_FILE = SHARED / "conformance" / "cases.json"
if not CASES_FILE.exists():
    pytest.skip("../shared/conformance/cases.json is absent", allow_module_level=True)

CASES = json.loads(CASES_FILE.read_bytes())
FIELDS = {
    name: Field(field["type"], options=field.get("values"), writable=field["writable"])
    for name, field in CASES["subjects"]["document"].items()
}
APP = App({"document": FIELDS})


def each(kind):
    return pytest.mark.parametrize("case", CASES[kind], ids=lambda case: case["name"])


def recipe(name):
    return parse((SHARED / "recipes" / name).read_bytes(), name)


@each("validation")
def test_validation_reports_the_listed_codes(case):
    report = APP.validate(case["graph"], case["subject_type"])

    assert set(case["errors"]) <= set(codes(report))
    assert report.valid == (not case["errors"]), report.errors
    assert [issue.code for issue in report.warnings] == case["warnings"]


@each("conditions")
def test_a_condition_is_valid_and_has_the_listed_value(case):
    document = graph_of("condition", {"when": case["condition"]}, ["true", "false"])
    graph = compile_graph(document, case["timezone"])
    subject = Row(case["subject"], FIELDS)
    scope = Scope(graph, instant(case["now"]), input={}, trigger={}, subject=subject)

    assert APP.validate(document, "document").errors == []
    assert holds(case["condition"], scope) is case["expected"]


@each("durations")
def test_a_duration_ends_at_the_listed_instant(case):
    scope = scope_of(zone=case["timezone"])

    assert scope.after(instant(case["from"]), case["duration"]) == instant(case["expected"])


def test_an_exported_template_has_the_checksum_that_it_states():
    document = recipe("template.json")

    assert checksum(read_template(document).graph) == document["source"]["checksum"]


def test_the_nightly_recipe_publishes():
    app = App()
    app.catalogue.add(host_step("acme.create_task", lambda ctx: None))

    assert app.validate(read_template(recipe("nightly.json")).graph, None).errors == []
