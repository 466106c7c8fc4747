import re
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import _own_folder, cli, wf  # noqa: F401
from tests.support.graphs import GRAPH, TEMPLATE, chain, publish

from . import samples

FLOWS = """
from tests.authoring.samples import refund as make
print("imported")
refund = make()
"""


@pytest.fixture
def flows():
    Path("built_flows.py").write_text(FLOWS)
    yield "built_flows"
    sys.modules.pop("built_flows", None)


def test_graph_draws_a_key_an_instance_a_file_and_a_flow(cli, wf, flows):  # noqa: F811
    run = wf.start(publish(wf, "flow", chain()))
    file = samples.ROOT / "examples/refunds/flows/refund.json"

    assert cli("graph", "flow", "--version=1").out == wf.draw("flow")
    assert cli("graph", run.id, "--json").json == {"format": "mermaid", "picture": wf.draw(run.id)}
    assert cli("graph", file, "--format=dot").out == wf.draw(file, format="dot")
    assert cli("graph", f"{flows}:refund").out == wf.draw(file)


def test_schema_prints_the_editors_schema(cli, wf):  # noqa: F811
    wf.allow_step(lambda type, owner: False)

    assert cli("schema").json == wf.schema.editor()
    assert cli("schema", "--owner=acme").json == wf.schema.editor("acme") != wf.schema.editor()


def test_build_prints_only_the_template(cli, flows):  # noqa: F811
    assert cli("build", f"{flows}:refund").json == samples.refund().template()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("build built_flows.py", "as module:attribute"),
        ("build built_flows:absent", "no attribute 'absent'"),
        ("build absent:flow", "No module named 'absent'"),
        ("build built_flows:make", "is a function, not a Flow"),
        ("graph absent.yaml", "unreadable_file"),
        ("graph flow --draft --version=1", "not both"),
        ("graph flow --format=png", "'mermaid', 'dot'"),
    ],
)
def test_a_mistake_gets_one_message(cli, wf, flows, arguments, words):  # noqa: F811
    result = cli(*arguments.split())

    assert (result.status > 0, result.out, words in result.err) == (True, "", True), result.err


@pytest.mark.parametrize("page", ["builder.md", "editors.md"])
def test_a_pages_examples_run_in_order(page):
    text = (samples.ROOT / "docs" / page).read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    assert "assert " in code
    names = {"__name__": "example"}
    exec(compile(code, page, "exec"), names)
    names["wf"].close()


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("schema: {graph}\nnodes:\n  - id: a\n    type: 5\n", 4),
        (
            "schema: {template}\ndefinition: {{key: a, name: a}}\n"
            "graph:\n  schema: {graph}\n  nodes: 5\n",
            5,
        ),
        ("schema: {template}\ngraph: {{}}\ndefinition: 5\n", 3),
    ],
)
def test_graph_gives_the_line_of_a_fault(cli, wf, text, line):  # noqa: F811
    Path("bad.yaml").write_text(text.format(graph=GRAPH, template=TEMPLATE))

    assert f"bad.yaml:{line}: " in cli("graph", "bad.yaml").err
