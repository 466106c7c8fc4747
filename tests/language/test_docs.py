"""The examples in the manual are valid."""

import json
import re
from pathlib import Path

import pytest

from stepwell.workflows.language.graph import GRAPH_SCHEMA, blank_graph
from stepwell.workflows.language.schemas import TEMPLATE_SCHEMA
from stepwell.workflows.language.templates import read_template
from stepwell.workflows.language.validation import ChildDefinition, InvalidGraph

from .support import App, graph_of
from .test_validation import FAULTS

DOCS = Path(__file__).resolve().parents[2] / "docs"
APP = App(definitions={"remind": ChildDefinition("order", blank_graph())})


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"```json\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize("name", ["graphs.md", "steps.md"])
def test_every_json_example_publishes(name):
    assert examples(name)
    for document in map(json.loads, examples(name)):
        if document.get("schema") == TEMPLATE_SCHEMA:
            document = read_template(document).graph
        elif document.get("schema") != GRAPH_SCHEMA:
            document = graph_of("condition", {"when": document}, ["true", "false"])

        assert APP.validate(document).issues == []


def test_the_sample_refusal_is_what_a_user_sees():
    graph = json.loads(examples("graphs.md")[0].replace("subject.total", "subject.totl"))["graph"]
    graph["edges"] = [edge for edge in graph["edges"] if edge["to"] != "unpaid"]
    graph["nodes"] = [node for node in graph["nodes"] if node["id"] != "unpaid"]

    assert f"```text\n{InvalidGraph(APP.validate(graph))}\n```" in page("validation.md")


def test_every_tested_code_is_documented():
    assert [code for code, *_ in FAULTS if f"`{code}`" not in page("validation.md")] == []
