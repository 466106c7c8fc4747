import html
import random
import re
from datetime import timedelta

import pytest
import yaml

from stepwell import StepwellError
from stepwell.builder import Flow
from tests.support.graphs import chain, graph, node, publish

from . import samples
from .test_editor_schema import places


def boxes(mermaid):
    """Each node's look, and its lines of text."""
    looks = {
        name: look
        for names, look in re.findall(r"^  class (\S+) is_(\w+)$", mermaid, re.MULTILINE)
        for name in names.split(",")
    }
    found = re.findall(r'^  (\w+)[^\s\w"]+"<b>\w+</b>([^"]*)"[^\s\w"]+$', mermaid, re.MULTILINE)
    return {
        name.removeprefix("n_"): [looks[name], *map(unescaped, text.split("<br>")[1:])]
        for name, text in found
    }


def unescaped(text):
    return re.sub(r"#(\d+);", lambda found: chr(int(found[1])), text)


def test_a_picture_says_what_each_node_does(wf):
    drawn = boxes(wf.draw(samples.loan().template())) | boxes(wf.draw(samples.everything().graph()))
    told = {name: " ".join(lines) for name, lines in drawn.items()}

    assert told["locate"] == 'choice here: input.held_at = "Central"'
    assert told["release"] == "people approval by user Bea expires in 2 days"
    assert told["e_release"].endswith("notify user Bea then after 1 second: reassign to user Omar")
    assert told["collection"] == "pause wait for book.collected at most 7 days"
    assert told["refused"] == "failure fails: It cannot travel"
    assert told["start"] == "trigger manual start if not (subject.number is empty)"
    assert told["eve"] == "pause delay until subject.due - 1 day"
    assert told["staged"] == "people approval by role board, user 7 (quorum 2) then by user 8"
    assert told["mixed"].endswith(" …")


@pytest.mark.parametrize(
    "text",
    [
        '"]; a --> b',
        "<img src=x> &lt; #35;",
        "`**b**` _i_ $$x$$",
        "%%{init: {}}%%",
        "\\N\\",
        "fa:fa-x",
    ],
)
def test_a_users_text_stays_text(wf, text):
    flow = Flow("flow", text)
    flow.on_start("class").on(text, flow.end("end", "failed", text))
    mermaid, dot = (wf.draw(flow.template(), format=each) for each in ("mermaid", "dot"))

    (label,) = re.findall(r'^  n_class -->\|"(.*)"\| n_end$', mermaid, re.MULTILINE)
    assert (unescaped(label), boxes(mermaid)["end"]) == (text, ["failure", f"fails: {text}"])
    assert not re.search(r"""["<>&#`*$%\\;]|fa:""", re.sub(r"#\d+;", "", label))
    (label,) = re.findall(r"^  n_class -> n_end \[label=< ([^<>]*) >,", dot, re.MULTILINE)
    assert html.unescape(label) == text.replace("\\", "\\\\")
    assert "%%" not in mermaid


def test_controls_and_secrets_do_not_reach_a_picture(wf):
    drawn = wf.draw(chain(node("call", "t.\n\x1b\u202e", {"auth": {"api_key": "hunter2"}})))

    assert boxes(drawn)["call"][1:] == [r"t.\n\x1b\u202e", 'auth: {api_key: "[redacted]"}']


def test_a_draft_is_drawn_whatever_its_configs_hold(wf):
    chance = random.Random(2)
    for _ in range(200):
        draft = samples.everything(chance.choice(list(samples.TRIGGERS))).graph()
        for each in draft["nodes"]:
            inside = [*places(each.get("config")), *places(each.get("escalations"))]
            holder, key = chance.choice(inside or [({}, 0)])
            holder[key] = chance.choice([[], {}, None, 1.5, "", ["x"], {"relative": 1}])

        assert boxes(wf.draw(draft)).keys() > {each["id"] for each in draft["nodes"]}


def test_a_definition_is_drawn_as_published_unless_a_version_is_named(database_url, wf):
    wf.definitions.create("flow", graph=chain(node("one", "shop.pay_back")))
    assert "flow, version 1 (draft)" in wf.draw("flow")
    wf.definitions.publish("flow")
    with pytest.raises(
        StepwellError, match="unknown_version: flow has no draft; its latest version is 1"
    ):
        wf.draw("flow", version="draft")
    publish(wf, "flow", chain(node("two", "shop.pay_back")))
    wf.definitions.save_draft("flow", chain(node("three", "t.unknown")))

    drawn = [list(boxes(wf.draw("flow", version=each)))[1] for each in (None, 1, "draft")]
    assert drawn == ["two", "one", "three"]


@pytest.mark.parametrize(
    ("source", "options", "code"),
    [
        ("absent", {}, "unknown_definition"),
        ("0" * 26, {}, "unknown_instance"),
        (samples.ROOT / "absent.json", {}, "unreadable_file"),
        (str(samples.ROOT / "src/stepwell/demo/loan.json"), {}, "invalid_definition_key"),
        (graph([], ["start nowhere"]), {}, "invalid_graph"),
        (None, {}, "invalid_template"),
        (chain(), {"version": 1}, "invalid_argument"),
        (chain(), {"format": "png"}, "invalid_argument"),
    ],
)
def test_what_cannot_be_drawn_is_refused(wf, source, options, code):
    with pytest.raises(StepwellError, match=f"^{code}: "):
        wf.draw(source, **options)


@pytest.fixture
def looping(wf, harness):
    """An instance that has been round a loop twice, and waits."""
    level = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "helper"}]}
    nodes = [
        node("again", "loop", {"max": 2}),
        node("work", "shop.pay_back"),
        node("hold", "wait", {"event": "go", "timeout": "P1D"}, escalations=[level]),
        node("late", "end", {"status": "failed"}),
    ]
    edges = ["start again", "again continue work", "work again", "again exhausted hold"]
    publish(wf, "helper", chain())
    publish(wf, "flow", graph(nodes, [*edges, "hold received done", "hold timed_out late"]))
    run = wf.start("flow")
    harness.travel(timedelta(hours=2))
    return run.id


def test_an_instances_path_is_marked(database_url, wf, harness, looping):
    mermaid = wf.draw(looping.upper())
    drawn = {name: (lines[0], lines[-1]) for name, lines in boxes(mermaid).items()}

    assert drawn == {
        "start": ("done", "manual start"),
        "again": ("done", "3 visits"),
        "work": ("done", "2 visits"),
        "hold": ("live", "waiting"),
        "e_hold": ("done_dashed", "1 level fired"),
        "late": ("untaken", "fails"),
        "done": ("untaken", "untaken"),
    }
    assert 'n_again ==>|"continue, 2 times"| n_work' in mermaid
    assert 'n_hold -->|"received"| n_done' in mermaid
    harness.travel(timedelta(days=1))
    assert boxes(wf.draw(looping))["late"][0] == "failed"
    assert re.search(r"n_hold -> n_late .*penwidth", wf.draw(looping, format="dot"))


def test_attempts_are_one_visit(wf, harness):
    wf.step("t.flaky")(lambda ctx: ctx.fail("busy", "Busy", retryable=True))
    run = wf.start(publish(wf, "flow", chain(node("step", "t.flaky"))))
    harness.travel(timedelta(hours=1))

    assert boxes(wf.draw(run.id))["step"] == ["failed", "t.flaky", "attempt 3", "failed: busy"]


def test_an_owner_draws_only_its_own(wf, harness):
    ours, theirs = wf.for_owner("ours"), wf.for_owner("theirs")
    run = ours.start(publish(ours, "flow", chain()))

    assert "n_start" in ours.draw(run.id)
    for source, code in ((run.id, "unknown_instance"), ("flow", "unknown_definition")):
        with pytest.raises(StepwellError, match=code):
            theirs.draw(source)


def test_a_moved_instance_keeps_its_history_in_the_picture(wf, harness):
    work, hold = (node("work", "shop.pay_back"), node("hold", "wait", {"event": "go"}))
    run = wf.start(publish(wf, "flow", chain(node("old", "shop.pay_back"), work, hold)))
    harness.drain()
    last = node("last", "delay", {"for": "P1D"})
    publish(wf, "flow", chain(work | {"id": "job"}, hold | {"id": "pause"}, last))
    wf.instances.move(run.id, mapping={"work": "job", "hold": "pause"})
    wf.instances.skip(run.id, "received")
    harness.drain()
    mermaid = wf.draw(run.id)

    assert {name: lines[0] for name, lines in boxes(mermaid).items()} == {
        "start": "done",
        "old": "done_dashed",
        "job": "done",
        "pause": "skipped",
        "last": "live",
        "done": "untaken",
    }
    edges = ["n_start -.-> n_old", "n_old -.-> n_job", "n_start --> n_job", "n_job ==> n_pause"]
    assert [edge for edge in edges if edge not in mermaid] == []


def test_a_yaml_file_is_drawn_like_its_json(wf, tmp_path):
    template = samples.refund().template()
    (tmp_path / "refund.yaml").write_text(yaml.safe_dump(template).replace("'true'", "true"))

    assert boxes(wf.draw(tmp_path / "refund.yaml")).keys() == boxes(wf.draw(template)).keys()
    assert 'n_large -->|"true"| n_review' in wf.draw(tmp_path / "refund.yaml")
