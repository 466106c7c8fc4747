"""Mistakes are refused at publish or at import, and the manual's examples run."""

import json
import re
from pathlib import Path

import pytest

from stepwell import StepwellError
from stepwell.builder import Flow
from tests.support.graphs import chain, node

from .support import ACCOUNT, HOUR, SQLITE, flow, standing

pytestmark = SQLITE

MANUAL = Path(__file__).parents[2] / "docs" / "flow-control.md"


def test_a_wrong_setting_is_named_with_its_place(wf):
    for settings, place, words in [
        ({"concurrency": 0}, "concurrency", "1"),
        ({"concurrency": "2"}, "concurrency", "whole number"),
        ({"concurrency": {"key": "owner"}}, "concurrency", "limit"),
        ({"concurrency": {"limit": 1, "per": "PT1M"}}, "concurrency/per", "per"),
        ({"concurrency": {"limit": 1, "key": "input.acount"}}, "concurrency/key", '"account"'),
        ({"concurrency": {"limit": 1, "key": "now"}}, "concurrency/key", "starts with subject"),
        ({"rate": {"limit": 1, "across_owners": True}}, "rate/across_owners", "needs a key"),
        ({"rate": {"limit": 10_001}}, "rate/limit", "10"),
        ({"rate": {"limit": 1, "per": "P1M"}}, "rate/per", "no months"),
        ({"rate": {"limit": 1, "per": "1m"}}, "rate/per", "not a duration"),
        ({"deadline": "PT0S"}, "deadline", "longer than zero"),
        ({"deadline": "-PT1H"}, "deadline", "negative"),
        ({"debounce": "PT1M"}, "debounce", "needs an event trigger"),
        ({"debounce": "PT0S"}, "debounce", "from a second"),
        ({"debounce": {"period": "PT2M", "max_wait": "PT1M"}}, "debounce/max_wait", "shorter"),
        ({"priority": -1}, "priority", "0"),
    ]:
        issue = wf.validate(chain(trigger=ACCOUNT, settings=settings)).errors[0]
        assert (issue.path, words in issue.message) == (f"/settings/{place}", True), issue


def test_a_wrong_option_of_a_step_type_is_refused_at_once(wf):
    for options, words in [
        ({"concurrency": 0}, "concurrency: "),
        ({"concurrency": True}, "concurrency: "),
        ({"rate": {"limit": 1, "per": "soon"}}, "rate.per: "),
        ({"rate": {"limit": 1, "key": "account"}}, "rate.key: "),
        ({"priority": 101}, "priority: "),
    ]:
        with pytest.raises(StepwellError, match=f"invalid_step_type.*step t.bad: {words}"):
            wf.step("t.bad", **options)(lambda ctx: None)


def test_a_graph_must_have_what_a_step_types_key_reads(wf):
    wf.step("t.keyed", concurrency={"limit": 1, "key": "input.account"})(lambda ctx: None)
    work = node("work", "t.keyed")
    assert wf.validate(chain(work, trigger=ACCOUNT)).valid
    assert [(e.code, e.node) for e in wf.validate(chain(work)).errors] == [
        ("unknown_input", "work")
    ]


def test_the_manuals_examples_run(wf, harness):
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    settings = json.loads(examples["json"])
    exec(examples["python"], {"wf": wf})
    assert Flow("sync", **settings).graph()["settings"] == settings
    push = node("push", "crm.push", {"account": {"ref": "trigger.payload.account"}})
    pause = node("pause", "delay", {"for": "PT2H"})
    flow(wf, push, pause, key="sync", trigger={"trigger": "event", "event": "changed"}, **settings)
    ids = []
    for _ in range(2):
        ids += wf.emit("changed", {"account": "a"}).started
        harness.travel(HOUR / 2)
    assert wf.instances.get(ids[1]).summary.startswith(examples["text"].strip())
    harness.travel(4 * HOUR)
    assert standing(wf, ids) == ["completed"] * 2


def test_a_key_that_a_manual_start_cannot_have_is_refused(wf):
    limit = {"limit": 1, "key": "trigger.payload.account"}
    (issue,) = wf.validate(chain(settings={"concurrency": limit})).errors
    assert issue.path == "/settings/concurrency/key"
