"""Graphs and their files."""

import json
import random

import pytest

from tests.support.graphs import GRAPH, chain, graph, node, publish, template

from .support import KIB, MIB, cli, doubled, nested, refusal

LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(45)
)
FILES = {
    "aliases.yaml": (LAUGHS, "with any aliases written out"),
    "merges.yaml": (MERGES, "with any aliases written out"),
    "long_alias.yaml": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100_000}]", "aliases written out"),
    "own_alias.yaml": ("a: &a [*a]", "inside its own anchor"),
    "nesting.yaml": ("[" * 900, "nested too deeply"),
    "flow.yaml": ("[" * MIB, "is not valid YAML"),
    "blocks.yaml": ("- " * MIB, "nested too deeply"),
    "tags.yaml": ("".join(f"%TAG !t{n}! x\n" for n in range(200_000)) + "--- 1", "%TAG"),
    "digits.yaml": ("a: " + "9" * 10**6, "more than 4000 digits"),
    "exponent.yaml": ("a: 1e999999999", "more than 4000 digits"),
    "nesting.json": ("[" * MIB, "nested too deeply"),
    "digits.json": ("9" * 10**6, "more than 4000 digits"),
}


def codes(wf, document):
    return {issue.code for issue in wf.validate(document).errors}


def delays(count):
    return chain(*(node(f"n{n}", "delay", {"for": "PT1S"}) for n in range(count)))


def padded(size):
    document = chain()
    document["nodes"][0]["ui"] = {"pad": ""}
    room = size - len(json.dumps(document, separators=(",", ":")))
    document["nodes"][0]["ui"]["pad"] = "x" * room
    return document


def branching(edges):
    """A row of branches with 40 edges each, and one more from the trigger."""
    outcomes = [f"o{n}" for n in range(40)]
    when = {"field": "now", "op": "empty"}
    names = [f"n{n}" for n in range(50)]
    nodes, written = [], ["start n0"]
    for name, following in zip(names, [*names[1:], "done"], strict=True):
        own = outcomes[: edges - len(written)]
        cases = [{"outcome": each, "when": when} for each in own[1:]]
        nodes.append(node(name, "branch", {"cases": cases, "default": own[0]}))
        written += [f"{name} {each} {following}" for each in own]
    return graph(nodes, written)


@pytest.mark.parametrize(("make", "most"), [(delays, 498), (branching, 2000), (padded, 512 * KIB)])
def test_a_graphs_size(wf, client, make, most):
    publish(wf, "flow", make(most))
    assert wf.start("flow").created
    assert codes(wf, make(most + 1)) == {"graph_too_large"}
    refused = client().call("POST /templates/import", {"template": template("b", make(most + 1))})
    assert (refused.status_code, "graph_too_large" in refused.text) == (422, True)


def test_a_graph_with_shared_parts(wf):
    document = chain(node("a", "delay", {"for": "PT1S"}, ui={"a": doubled(25)}))
    assert codes(wf, document) == {"graph_too_large"}
    assert "graph_too_large" in refusal(wf.definitions.import_, template("flow", document))


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_would_explode(wf, client, tmp_path, name):
    text, words = FILES[name]
    (file := tmp_path / name).write_text(text)
    status, printed = cli(wf, "validate", file)
    assert (status, words in printed) == (1, True), printed[:500]
    refused = client().call("POST /templates/import", {"text": text, "format": file.suffix[1:]})
    assert (refused.status_code, words in refused.text) == (422, True)


def test_a_files_size(wf, tmp_path):
    (file := tmp_path / "flow.json").write_text(json.dumps(template("a", chain())).ljust(10 * MIB))
    assert cli(wf, "validate", file)[0] == 0
    assert "is larger than 10485760 bytes" in cli(wf, "validate", "/dev/zero")[1]


def test_a_fault_is_placed_in_a_file_that_is_both_deep_and_wide(wf, tmp_path):
    inner = nested(500).replace("0", f"[{'0,' * MIB}0]")
    (file := tmp_path / "a.json").write_text(f'{{"schema": "{GRAPH}",\n"nodes": {inner}}}')
    printed = cli(wf, "validate", file)[1]
    assert "a.json:2" in printed
    assert "more than 32 deep" in printed


def lookalikes(count):
    chance = random.Random(1)
    return ["".join(chance.choices("ab", k=32)) for _ in range(count)]


def faulty_graphs():
    names = lookalikes(2500)
    ends = [node(name, "end") for name in names[:498]]
    yield graph(ends, [f"start {name}" for name in names[500:]])
    yield chain(node("a", "delay", dict.fromkeys(map(str, range(40_000)), 0)))
    yield chain() | dict.fromkeys(map(str, range(40_000)), 0)
    yield chain(trigger={"trigger": "manual", "inputs": [0] * 200_000})
    when = {"field": "now", "op": "empty"}
    cases = [{"outcome": name, "when": when} for name in names[:50]]
    edges = [f"a {name} done" for name in names[501:]]
    yield graph([node("a", "branch", {"cases": cases, "default": "b"})], ["start a", *edges])


def test_checking_stops_after_so_many_faults(wf):
    for document in faulty_graphs():
        errors = wf.validate(document).errors
        assert (len(errors), errors[-1].code) == (201, "too_many_faults")
    assert len(wf.validate(chain() | dict.fromkeys(map(str, range(200)), 0)).errors) == 200


def test_a_hosts_schema_that_wants_unique_items(wf):
    wf.step("t.take", config={"properties": {"a": {"uniqueItems": True}}})(lambda ctx: None)
    items = [{"n": n} for n in range(30_000)]
    assert wf.validate(chain(node("a", "t.take", {"a": items}))).valid
    assert codes(wf, chain(node("a", "t.take", {"a": [*items, {"n": 0}]}))) == {"invalid_config"}


def test_a_conditions_size(wf):
    def testing(when):
        return chain(node("a", "condition", {"when": when}))

    deep = clause = {"field": "now", "op": "empty"}
    for _ in range(5):
        deep = {"not": deep}
    assert codes(wf, testing(deep)) == codes(wf, testing({"all": [clause] * 100})) == set()
    for when in ({"not": deep}, {"all": [clause] * 101}):
        assert codes(wf, testing(when)) == {"condition_too_complex"}


def test_a_durations_and_a_crons_length(wf):
    def waiting(duration):
        return chain(node("a", "delay", {"for": duration}))

    def scheduled(cron):
        return chain(trigger={"trigger": "schedule", "cron": cron})

    for duration in ("P10000Y", f"PT{1:097}S", {"amount": 100_000, "unit": "days"}):
        assert codes(wf, waiting(duration)) == set()
    for duration in ("P10100Y", f"P{'9' * 500_000}Y", {"amount": 100_001, "unit": "days"}):
        assert codes(wf, waiting(duration)) == {"invalid_config"}
    assert codes(wf, scheduled("*," * 495 + "* * * * *")) == set()
    for cron in ("*," * 200_000 + "* * * * *", "0 0 30 2 *"):
        assert codes(wf, scheduled(cron)) == {"invalid_config"}


def test_the_rarest_schedule_is_found(wf):
    publish(wf, "leap", chain(trigger={"trigger": "schedule", "cron": "0 0 29 2 *"}))
    assert {(slot.month, slot.day) for slot in wf.schedules.preview("leap", count=1000)} == {
        (2, 29)
    }
    assert "from 1 to 1000" in refusal(wf.schedules.preview, "leap", count=1001)


def test_a_definitions_name_and_description(wf):
    assert wf.definitions.create("a", "x" * 255, description="x" * 10_000)
    for texts in ({"name": "x" * 256}, {"description": "x" * 10_001}):
        assert "the limit is" in refusal(wf.definitions.create, "b", **texts)
        assert "the limit is" in refusal(wf.definitions.import_, template("b", chain(), **texts))
