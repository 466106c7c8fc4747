"""YAML is another spelling of JSON."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell import Field
from stepwell.workflows.authoring.definitions.files import Document
from stepwell.workflows.language import jsontext, yamltext
from stepwell.workflows.language.limits import Limits
from tests.support.graphs import chain, node, template
from tests.templates.support import refused

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=8) | st.sampled_from(
    ["1e3", "010", "no", "True", "~", "<<", "2030-01-31", "-0", "1:30", "a\x85b", " a\n"]
)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.fixture(params=["CSafeLoader", "SafeLoader"])
def read(request, monkeypatch):
    """With and without libyaml."""
    monkeypatch.setattr(yamltext, "_LOADER", getattr(yaml, request.param))

    def read(text):
        data = text if isinstance(text, bytes) else text.encode()
        return Document(Path("a.yml"), Limits(max_graph_bytes=50_000), data).value

    return read


def test_values_are_those_of_the_json_twin(read):
    same = ["1e3", "-0", "1.0", "1E-7", "0.1234567890123456789012", "9" * 40, "true", "null", '"1"']
    texts = ["2030-01-31", "2030-01-31T09:00:00Z", "010", "1:30", "no", "on", "0x1F", ".inf", "1_0"]
    twin = jsontext.parse(f"[{', '.join([*same, *map(json.dumps, texts)])}]", "twin")
    assert repr(read("".join(f"- {each}\n" for each in same + texts))) == repr(twin)
    assert read("on: True\n1: ~\nnull:\nt: !!str 5") == {
        "on": True,
        "1": None,
        "null": None,
        "t": "5",
    }


def test_outcomes_are_text_and_other_booleans_are_not(read):
    graph = read("""
        nodes:
          - {type: branch, config: {cases: [&c {outcome: true, when: {value: true}}], default: no}}
          - {type: branch, config: {default: False}}
          - {type: t.any, config: {wait: true, default: false, case: *c}}
        edges: [{outcome: true}, {outcome: false}, {outcome: on}]
    """)
    assert [each["config"] for each in graph["nodes"]] == [
        {"cases": [{"outcome": "true", "when": {"value": True}}], "default": "no"},
        {"default": "false"},
        {"wait": True, "default": False, "case": {"outcome": True, "when": {"value": True}}},
    ]
    assert [edge["outcome"] for edge in graph["edges"]] == ["true", "false", "on"]


def test_a_merge_fills_in_what_an_object_lacks(read):
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b], '<<': 4}"
    assert read(text)["c"] == {"x": 3, "y": 1, "z": 2, "<<": 4}


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a: 1\nb:\n  é: 1\n  'é': 2", 'the key "é" is repeated', 4),
        ("<<: {}\n<<: {}", "is repeated", 2),
        ("é: 1\r\nb:\r\n\tc: 1", "a tab", 3),
        ("a: 1\n---\nb: 2", "one document", 2),
        ("a: 1\nb: !!python/name:os.getcwd", "only !!str", 2),
        ("a: !!set {b}", "only !!str", 1),
        ("a: &a\n  - *a", "inside its own anchor", 2),
        ("a:\xa01\nb: 2", "no-break space", 1),
        ("a: *b", "has no anchor", 1),
        ("a:\n  b: {{ total }}", "a key must be text", 2),
        ("<<: 1", "merges an object", 1),
        ("a: [1,\n  2\nb: 3", "flow sequence from line 1", 3),
        ("é: 1\nb: \x07", "is not allowed", 2),
        ("a: 1\nb: 1e99999", "digits", 2),
        ("a: 1\nb: é".encode("cp1252"), "not UTF-8", 2),
        pytest.param(BOMB, "passes 100000 characters", 13, id="bomb"),
        pytest.param(TOWER, "nested too deeply", 1, id="tower"),
        pytest.param("[" * 100_000, "nest(ed|ing)", 1, id="brackets"),
    ],
)
def test_a_fault_is_refused_with_its_cause_and_line(read, text, cause, line):
    with refused("invalid_yaml", cause) as refusal:
        read(text)
    assert refusal.value.details["line"] == line


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(JSON)
def test_what_is_written_is_read_back_here_and_by_pyyaml(value):
    text = yamltext.dump(value)
    assert (
        repr(yamltext.parse(text.encode(), "a", 10_000))
        == repr(yaml.safe_load(text))
        == repr(value)
    )


def test_a_file_is_the_same_definition_however_an_editor_saves_it(app, tmp_path):
    document = {"$schema": "./schema.json"} | template(
        "flow", chain(node("a", "t.any", {"t": "žluť\n"}))
    )
    app.definitions.sync(document, publish=True)
    texts = {
        "json": json.dumps(document, indent="\t", ensure_ascii=False),
        "YAML": "---\n# poznámka\n" + yamltext.dump(document).replace(": t.any", ":\tt.any\t"),
    }
    for suffix, text in texts.items():
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            for newline in ("\n", "\r\n", "\r"):
                (file := tmp_path / f"flow.{suffix}").write_text(text, encoding, newline=newline)
                assert app.definitions.sync(file)[0].status == "unchanged", (
                    file,
                    encoding,
                    newline,
                )


@pytest.mark.parametrize(
    "text", ["007", "089", "+1e3", "1e3", "1.e3", "0o17", "1.10", "12:30", "2030-01-31", "no", "y"]
)
def test_text_that_some_reader_would_take_for_another_type_is_written_in_quotes(text):
    assert yamltext.dump([text]) in (f"- '{text}'\n", f'- "{text}"\n')


@pytest.mark.parametrize("written", ["1.10", "12e3"])
@pytest.mark.parametrize(
    "step",
    [
        node("a", "condition", {"when": {"field": "subject.title", "op": "in", "value": ["HERE"]}}),
        node("a", "set_field", {"field": "subject.title", "value": "HERE"}),
        node("a", "stepwell.http", {"url": "https://example.com/", "query": {"v": "HERE"}}),
    ],
    ids=lambda step: step["type"],
)
def test_text_that_would_be_read_as_another_number_is_refused(app, tmp_path, step, written):
    app.subject("release", fields={"title": Field("string", writable=True)})
    text = yamltext.dump(template("flow", chain(step, node("b", "t.any", {"n": "ANY"})), "release"))
    text, file = text.replace("ANY", written), tmp_path / "flow.yaml"
    file.write_text(text.replace("HERE", written))

    (result,) = app.definitions.sync(file)
    (issue,) = result.report.errors
    assert (result.status, issue.line) == ("invalid", text[: text.index("HERE")].count("\n") + 1)
    assert f'write "{written}"' in issue.message
    with refused("invalid_graph", f'write "{written}"'):
        app.definitions.import_(file)
    for spelling in (f'"{written}"', "1.5"):
        file.write_text(text.replace("HERE", spelling))
        assert app.definitions.sync(file, publish=True)[0].status == "published"
