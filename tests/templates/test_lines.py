"""Every issue in a file has its line."""

import json
import random

import pytest

from stepwell.workflows.language import jsontext, yamltext
from stepwell.workflows.language.jsondata import clone
from tests.support.graphs import chain, graph, node, template
from tests.templates.support import WAIT, refused

WRITERS = {"json": lambda document: json.dumps(document, indent=1), "yaml": yamltext.dump}
WHEN = {"all": [{"field": "now", "op": "empty"}, {"field": "subject.here", "op": "empty"}]}
CHASE = [{"after": "P1D", "actions": [{"type": "start_workflow", "definition": "here"}]}]


def flow(*nodes, **options):
    return template("flow", chain(*nodes, **options))


FAULTS = [  # each is on the last line that says "here"
    ("unknown_node_type", flow(node("a", "here"))),
    ("unknown_field", flow(node("a", "condition", {"when": WHEN}))),
    ("unknown_definition", flow(WAIT | {"escalations": CHASE})),
    ("invalid_config", flow(node("a", "t.any", {"retry": {}}, retry={"max_attempts": "here"}))),
    ("invalid_reference", flow(node("a", "t.any", {"nodes": {"0": {"ref": "steps.here"}}}))),
    ("invalid_config", flow(settings={"timezone": "here"})),
    ("invalid_structure", flow(node("a", "t.any", here=1))),
    ("duplicate_node", template("flow", graph([node("here", "end")] * 2, []))),
    ("dangling_edge", template("flow", graph([], ["start here"]))),
    ("unknown_outcome", template("flow", graph([], ["start here done", "start done"]))),
    ("unreachable_node", template("flow", graph([node("here", "end")], ["start done"]))),
    ("unknown_subject_type", template("flow", chain(), "here")),
    ("invalid_template", template("flow", chain(), description={"here": 1}) | {"$schema": "x"}),
]


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_issue_is_on_the_line_of_its_cause(app, tmp_path, suffix):
    file = tmp_path / f"flow.{suffix}"
    for code, document in FAULTS:
        file.write_text(text := WRITERS[suffix](document), newline="\r\n")
        line = text[: text.rindex("here")].count("\n") + 1
        # An object is placed where it opens, and JSON gives its brace a line of its own.
        line -= code == "invalid_template" or (code == "unreachable_node" and suffix == "json")
        (checked,) = app.definitions.check(file)
        assert [(issue.code, issue.line) for issue in checked.report.errors] == [(code, line)]


def test_a_refused_import_names_the_file_and_line(app, tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text(yamltext.dump(template("flow", chain(), "alien")))
    with refused("invalid_graph", "a.yaml:5: unknown_subject_type"):
        app.definitions.import_(file)
    file.write_text(yamltext.dump(template("Flow", chain(), name=1)))
    with refused("invalid_template", "a.yaml:3: template.definition.key.*a.yaml:4: "):
        app.definitions.import_(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n", "is empty"), ("{\r// note\r}", "no comments"), ('{"a": 1,\n}', "a comma stands")],
)
def test_the_usual_slips_in_json_are_named(text, cause):
    with refused("invalid_json", f"{cause}.* at line 2,"):
        jsontext.parse(text, "a.json")


def test_a_valid_file_is_read_once(app, tmp_path, monkeypatch):
    monkeypatch.delattr(jsontext, "lines_of")
    (tmp_path / "a.json").write_text(json.dumps(flow()))
    assert app.definitions.sync(tmp_path / "a.json", publish=True)[0].status == "published"


def test_any_damage_gives_issues_with_lines_and_no_exception(app, tmp_path):
    chance, faulty = random.Random(3), 0
    sound = flow(WAIT | {"escalations": CHASE}, node("b", "condition", {"when": WHEN}))
    for _ in range(300):
        holder = document = clone(sound)
        while True:
            step = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if (
                not (holder[step] and isinstance(holder[step], dict | list))
                or chance.random() < 0.15
            ):
                break
            holder = holder[step]
        holder[step] = chance.choice([None, [], {}, [[]], 7, "start", "\x00", {"\x00": 1}])
        if chance.random() < 0.2:
            del holder[step]
        suffix = chance.choice(list(WRITERS))
        (file := tmp_path / f"a.{suffix}").write_text(WRITERS[suffix](document))
        issues = app.definitions.check(file)[0].report.issues
        assert all(issue.line for issue in issues)
        faulty += any(issue.line > 1 for issue in issues)
    assert faulty > 200
