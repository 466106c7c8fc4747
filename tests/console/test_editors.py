"""The builder's forms, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.graphs import chain, graph, node

from .accessibility import assert_accessible
from .every_type import CLERKS, CONFIGS, INPUTS

MANUAL = {"trigger": "manual", "inputs": INPUTS}


class Panel:
    """The builder's side panel, on a draft of the test's own."""

    def __init__(self, wf, page):
        self.wf, self.page = wf, page
        self.root = page.get_by_role("complementary", name="Properties")

    def open(self, id):
        self.page.locator(f'.react-flow__node[data-id="{id}"]').dispatch_event("click")
        expect(self.field("Label")).to_have_attribute("placeholder", id)

    def field(self, name):
        return self.root.get_by_label(name, exact=True).and_(self.root.locator(":not(fieldset)"))

    def choose(self, name, label):
        self.field(name).last.select_option(label=label)

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).last.click()

    def save(self):
        with self.page.expect_response(lambda answer: answer.request.method == "PUT") as saving:
            self.page.keyboard.press("Control+s")
        assert saving.value.ok
        return self.draft()

    def draft(self):
        return self.wf.definitions.versions("flow")[-1].graph

    def publish(self):
        """The nodes by id, once the server has accepted them."""
        saved = self.save()
        self.wf.definitions.publish("flow")
        return {each["id"]: each for each in saved["nodes"]}


@pytest.fixture
def edit(wf, visit):
    def edit(flow, subject_type=None):
        wf.definitions.create("flow", graph=flow, subject_type=subject_type)
        page = visit("/definitions/flow/edit", role="author")
        expect(page.locator("[data-shown=true]")).to_be_visible()
        return Panel(wf, page)

    return edit


def test_showing_every_built_in_type_changes_nothing(wf, edit):
    built_in = {each["key"] for each in wf.catalogue.export()["types"]}
    assert set(CONFIGS) == {key for key in built_in if re.fullmatch(r"(stepwell\.)?\w+", key)}
    nodes = [
        {
            "id": type.removeprefix("stepwell."),
            "type": type,
            "config": config,
            "ui": {"x": 250 * (n % 4), "y": 130 * (n // 4)},
        }
        for n, (type, config) in enumerate(CONFIGS.items())
    ]
    panel = edit({"schema": "roundly.workflows.graph/v1", "nodes": nodes, "edges": []})
    for each in nodes:
        panel.open(each["id"])
        if each["id"] in ("condition", "form"):
            assert_accessible(panel.page)
    expect(panel.page.get_by_role("button", name="Undo")).to_be_disabled()

    panel.field("Label").fill("Done")
    nodes[-1]["ui"]["label"] = "Done"
    assert json.dumps(panel.save()["nodes"], sort_keys=True) == json.dumps(nodes, sort_keys=True)


def test_a_type_that_the_console_never_heard_of_has_its_icon_summary_form_and_output(edit):
    nodes = [node("mark", "test.stamp"), node("big", "condition")]
    panel = edit(graph(nodes, ["start mark", "mark stamped big"]))
    logic = panel.page.locator(".palette-group", has_text="Logic")
    expect(logic.get_by_role("button", name="Stamp").locator(".lucide-tag")).to_be_visible()

    panel.open("mark")
    expect(panel.root.get_by_text("What the stamp says.")).to_be_visible()
    panel.field("Word").fill("paid")
    card = panel.page.locator('.react-flow__node[data-id="mark"]')
    expect(card).to_contain_text("stamp it paid")
    expect(card.locator("[data-group=logic] .lucide-tag")).to_be_visible()
    assert panel.save()["nodes"][1]["config"] == {"word": "paid"}

    panel.open("big")
    panel.press("Add rule")
    panel.choose("Field", "Result of mark")
    expect(panel.root.locator("datalist option[value=imprint]")).to_have_count(1)


def test_a_condition_is_built_by_keyboard_and_keeps_every_digit(edit):
    panel = edit(chain(node("big", "condition"), trigger=MANUAL))
    panel.open("big")
    panel.field("Label").focus()
    keyboard = panel.page.keyboard

    def keys(*strokes):
        for stroke in strokes:
            (keyboard.press if stroke in ("Tab", "Enter", "Space") else keyboard.type)(stroke)

    keys("Tab", "Enter", "Total", "Tab", "Tab", "is more", "Tab", "Tab", "0.10")
    expect(panel.field("Value")).to_have_value("0.10")
    keys("000000000000000000001", "Tab", "Enter", "Size", "Tab", "Tab", "is none")
    expect(panel.field("Test").last.get_by_role("option", name="is more than")).to_have_count(0)
    keys("Tab", "Tab", "Space")

    assert panel.publish()["big"]["config"]["when"] == {
        "all": [
            {"field": "input.total", "op": "gt", "value": "0.10000000000000000000001"},
            {"not": {"field": "input.size", "op": "in", "value": ["large"]}},
        ]
    }


def test_people_durations_escalations_values_and_settings(edit):
    flow = graph([node("ask", "stepwell.form")], ["start ask", "ask submitted done"])
    panel = edit(flow)
    panel.open("ask")
    panel.press("Add person or role")
    panel.field("Person or role 1").press_sequentially("clerks")
    panel.press("Add question")
    panel.page.keyboard.type("kg")
    panel.choose("Answer", "Number")
    panel.field("Required").check()
    panel.press("Escalations")
    panel.press("Add level")
    panel.field("After").fill("")
    panel.choose("After: unit", "business hours")
    panel.field("After").fill("4")
    panel.choose("Do", "Reassign")
    panel.press("Add person or role")
    panel.choose("Person or role 1: kind", "Whoever started the workflow")
    panel.press("Retries")
    panel.field("Seconds between attempts").press_sequentially("10, 60")
    assert_accessible(panel.page)

    panel.open("done")
    panel.press("Add result")
    panel.page.keyboard.type("weight")
    panel.choose("Value of weight: kind", "Field")
    panel.choose("Value of weight", "Result of ask")
    panel.field("Key in Result of ask").press_sequentially("data.kg")

    panel.root.get_by_role("tab", name="Settings").click()
    panel.field("Deadline").fill("30")
    panel.press("More")
    panel.field("At most").first.fill("5")

    nodes = panel.publish()
    assert panel.draft()["settings"] == {"deadline": "P30D", "concurrency": {"limit": 5}}
    assert nodes["ask"]["config"]["assignees"] == CLERKS
    assert nodes["ask"]["config"]["schema"]["properties"] == {"kg": {"type": "number"}}
    assert nodes["ask"]["config"]["schema"]["required"] == ["kg"]
    assert nodes["ask"]["retry"] == {"backoff": [10, 60]}
    assert nodes["ask"]["escalations"] == [
        {
            "after": {"amount": 4, "unit": "business_hours"},
            "actions": [{"type": "reassign", "to": [{"kind": "triggered_by"}]}],
        }
    ]
    assert nodes["done"]["config"] == {"output": {"weight": {"ref": "steps.ask.output.data.kg"}}}


def test_a_schedule_shows_its_next_starts_and_its_faults(site, edit):
    panel = edit(chain(), subject_type="order")
    panel.open("start")
    panel.choose("Starts", "On a cron schedule")
    panel.field("Time zone").fill("Asia/Tokyo")
    panel.field("Cron expression").fill("0 0 31 2 *")
    expect(panel.field("Cron expression")).to_have_accessible_description(re.compile("never"))

    panel.choose("Starts", "On a schedule")
    panel.choose("Repeats", "Every week")
    panel.choose("On", "Friday")
    panel.field("Start one for each record").check()
    panel.press("Add rule")
    panel.choose("Field", "Total")
    panel.field("Value").fill("5")
    expect(panel.root.get_by_role("listitem")).to_have_text([re.compile("Fri.*09:00")] * 5)
    saved = panel.save()
    assert not site.wf.validate(saved, subject_type="order").issues  # orders have no owner
    assert saved["nodes"][0]["config"] == {
        "trigger": "schedule",
        "preset": {"every": "week", "day": 5, "at": "09:00"},
        "timezone": "Asia/Tokyo",
        "for_each": {"where": {"field": "subject.total", "op": "equals", "value": 5}},
    }


def test_no_fault_is_hidden_and_half_typed_json_survives(edit):
    config = {"for": "PT1H", "odd": {"a": 1}}
    panel = edit(chain(node("pause", "delay", config) | {"retry": {"max_attempts": 99}}))
    panel.open("pause")
    odd = panel.field("Odd")
    expect(odd).to_have_attribute("aria-invalid", "true")

    odd.fill('{"a": [')
    panel.field("How long").fill("2")
    expect(odd).to_have_value('{"a": [')
    assert panel.save()["nodes"][1]["config"] == config | {"for": "PT2H"}
    odd.fill("")
    expect(odd).to_have_count(0)

    expect(panel.field("Most attempts")).to_have_attribute("aria-invalid", "true")
    panel.press("Retries")  # a fault in a part that is closed moves to the top
    expect(panel.root.locator(".sf-boxed")).to_contain_text("at most 10")
