"""The builder, in Chromium."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.fleet.fleet import ROOT
from tests.fleet.waiting import until
from tests.support.graphs import chain, graph, node, template

from .accessibility import assert_accessible

RECIPES = sorted((ROOT.parent / "shared/recipes").glob("*.json"))
EXAMPLES = sorted(ROOT.glob("examples/*/flows/*.json"))
MARKUP = "<img src=x><b>bold</b>"
ODD = {"404": 1.0, "200": 10**30 + 1, "list": [], "object": {}, "small": 1e-07}
PAUSE = node("pause", "delay", {"for": "PT1H"})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def step(page, id):
    return page.locator(f'.react-flow__node[data-id="{id}"]')


def problems(page):
    return page.get_by_role("region", name="Problems")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def settle(page):
    expect(problems(page)).to_have_attribute("aria-busy", "false")


def connect(page, source, outcome, target):
    settle(page)
    handle = step(page, source).locator(f'[data-handleid="{outcome}"]')
    drag(page, middle(handle), middle(step(page, target)))


def save(page):
    with page.expect_response(lambda answer: answer.request.method == "PUT") as saving:
        page.keyboard.press("Control+s")
    return saving.value.status


def draft(wf, key="flow"):
    return wf.definitions.versions(key)[-1]


def edges(flow):
    return {f"{each['from']} {each.get('outcome', '-')} {each['to']}" for each in flow["edges"]}


@pytest.fixture
def edit(wf, visit):
    def edit(flow, role="author"):
        wf.definitions.create("flow", "Purchase", graph=flow)
        page = visit("/definitions/flow/edit", user="olga", role=role)
        expect(page.locator("[data-shown=true]")).to_be_visible()
        return page

    return edit


def test_draw_mend_try_publish_start_approve_and_complete(wf, edit, visit):
    inputs = [{"name": "amount", "type": "integer", "label": "Amount"}]
    page = edit(chain(trigger={"trigger": "manual", "inputs": inputs}))
    palette = page.get_by_role("region", name="Palette")
    step(page, "start").click()
    button(palette, "Condition").click()
    expect(page.get_by_role("group", name="Condition", exact=True)).to_contain_text("Add a rule")
    button(page, "Add rule").click()
    expect(field(page, "Field")).to_have_accessible_description("Choose a field")
    field(page, "Field").select_option(label="Amount")
    field(page, "Test").select_option(label="is more than")
    field(page, "Value").fill("100")
    button(palette, "Approval").drag_to(field(page, "Canvas"), target_position={"x": 165, "y": 520})
    expect(page.get_by_role("group", name="Approvers")).to_contain_text("Choose who approves")
    button(page, "Add person or role").click()
    expect(problems(page)).to_contain_text("approval Fill in the role's name")
    expect(step(page, "approval")).to_contain_text("approval by role …")
    page.get_by_placeholder("The role's name").fill("heads")
    field(page, "On approved").select_option("done")
    field(page, "On rejected").select_option("done")
    connect(page, "condition", "true", "approval")
    button(page, "Tidy up").click()
    connect(page, "condition", "false", "done")

    expect(problems(page).get_by_role("status")).to_have_text("1 error")
    expect(step(page, "approval")).to_have_accessible_name(re.compile('the outcome "expired"'))
    step(page, "start").click()
    problems(page).get_by_role("button", name="expired").click()
    assert_accessible(page)
    field(page, "On expired").select_option("done")
    expect(problems(page)).to_have_text("No problems")

    page.get_by_role("tab", name="Dry run").click()
    field(page, "Amount").fill("500")
    page.get_by_text("Assumed outcomes").click()
    field(page, "Outcome of approval").select_option("rejected")
    button(page, "Run").click()
    expect(page.get_by_role("region", name="Result")).to_contain_text("Ends at done")
    expect(page.locator(".step [data-taken]")).to_have_text(["next", "true", "rejected"])
    expect(page.locator(".arrow[data-tone=taken]")).to_have_count(3)

    button(page, "Publish…").click()
    button(page, "Publish").click()
    expect(page.get_by_text("Published version 1")).to_be_visible()
    page.get_by_role("link", name="Back to the definition").click()
    button(page, "Start").click()
    page.get_by_role("dialog").get_by_label("Amount").fill("500")
    button(page.get_by_role("dialog"), "Start").click()
    expect(step(page, "approval")).to_have_accessible_name(re.compile("waiting"))

    inbox = visit("/inbox", user="bob", role="approver")
    inbox.get_by_role("link", name="Purchase").click()
    button(inbox, "Approve").click()
    expect(page.locator(".page-header")).to_contain_text("Completed")
    expect(page.locator(".step [data-taken]")).to_have_text(["next", "true", "approved"])


@pytest.mark.parametrize("files", [RECIPES, EXAMPLES], ids=["recipes", "examples"])
def test_opening_and_saving_changes_nothing(wf, visit, files):
    if files is RECIPES and not files:
        pytest.skip("the shared recipes are not beside this checkout")
    assert files
    page = visit("/inbox/approvals", role="author")
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
    for number, file in enumerate(files):
        key, flow = f"flow-{number}", json.loads(file.read_text())["graph"]
        wf.definitions.create(key, key, graph=flow)
        before = draft(wf, key)
        page.evaluate("(key) => { location.hash = `/definitions/${key}/edit` }", key)
        expect(page.get_by_role("heading", name=key)).to_be_visible()
        expect(page.locator(".arrow")).to_have_count(len(flow["edges"]))
        step(page, flow["nodes"][1]["id"]).dispatch_event("click")
        expect(field(page, "Id")).to_have_value(flow["nodes"][1]["id"])
        assert save(page) == 200
        assert draft(wf, key).checksum == before.checksum, file
        assert json.dumps(draft(wf, key).graph) == json.dumps(before.graph), file


def test_a_step_dropped_on_an_edge_is_put_into_it_and_the_view_stays(wf, edit):
    page = edit(chain())
    settle(page)
    before = step(page, "start").bounding_box()
    x, y = middle(page.locator(".arrow"))
    drag(page, middle(button(page, "Condition")), (x + 15, y))
    expect(problems(page)).to_contain_text("Add a rule")
    assert save(page) == 200
    assert edges(draft(wf).graph) == {"start next condition", "condition true done"}
    assert step(page, "start").bounding_box() == before
    added, below = (step(page, id).bounding_box() for id in ("condition", "done"))
    assert before["y"] + before["height"] < added["y"] < below["y"] - added["height"]


def test_a_dry_run_says_when_it_had_no_subject(wf, visit):
    wf.definitions.create("flow", "Purchase", graph=chain(), subject_type="order")
    page = visit("/definitions/flow/edit", role="author")
    page.get_by_role("tab", name="Dry run").click()
    button(page, "Run").click()
    result = page.get_by_role("region", name="Result")
    expect(result).to_contain_text("Every field was taken as empty")


def test_a_graph_is_built_by_keyboard_alone(wf, edit):
    page = edit(chain())
    press, write = page.keyboard.press, page.keyboard.type

    def tab_to(target):
        for _ in range(40):
            press("Tab")
            if target.evaluate("(element) => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    tab_to(step(page, "start"))
    press("Enter")
    press("Control+k")
    write("wait\n")
    tab_to(field(page, "Id"))
    write("paid\n")
    tab_to(field(page, "Event"))
    write("order.paid")
    tab_to(field(page, "On error"))
    write("done")
    press("Control+d")
    expect(step(page, "paid_2")).to_be_visible()
    tab_to(button(page, "Delete step"))
    press("Enter")
    press("Control+z")
    expect(step(page, "paid_2")).to_be_visible()
    press("Control+Shift+z")
    expect(problems(page)).to_have_text("No problems")
    assert save(page) == 200
    assert edges(draft(wf).graph) == {"start next paid", "paid received done", "paid error done"}
    assert draft(wf).graph["nodes"][2]["config"] == {"event": "order.paid"}


def test_edits_keep_what_is_not_understood_and_markup_stays_text(wf, edit):
    alien = node("alien", "no.such_type", ODD, ui={"label": MARKUP, "own": 2.0}, note=[1.0])
    page = edit(chain(alien, PAUSE) | {"extra": ODD})
    before = draft(wf).graph
    expect(step(page, "alien")).to_contain_text(MARKUP)
    settle(page)
    x, y = middle(step(page, "alien"))
    drag(page, (x, y), (x + 120, y))
    field(page, "Label").fill(f"{MARKUP}!")
    expect(page.locator(".builder img, .builder b")).to_have_count(0)
    head = page.locator('[data-id="alien:next:pause"] .react-flow__edgeupdater-target')
    drag(page, middle(head), middle(step(page, "done")))
    page.locator('[data-id="start:next:alien"] .arrow-head').dispatch_event("click")
    field(page, "Canvas").press("Delete")
    assert save(page) == 200

    after = draft(wf).graph
    start, moved = (each["ui"] for each in after["nodes"][:2])
    assert moved.pop("x") > start["x"]
    assert moved.pop("y") > start["y"]
    alien["ui"]["label"] += "!"
    assert json.dumps([after["nodes"][1], after["extra"]]) == json.dumps([alien, ODD])
    assert edges(after) == {"alien next done", "pause next done"}
    for _ in range(4):
        button(page, "Undo").click()
    expect(button(page, "Undo")).to_be_disabled()
    assert save(page) == 200
    assert json.dumps(draft(wf).graph) == json.dumps(before)


def test_a_conflict_is_merged_and_the_diff_shows_both_changes(wf, edit):
    page = edit(chain(PAUSE))
    wf.definitions.publish("flow")
    wf.definitions.save_draft("flow", chain(node("pause", "delay", {"for": "P2D"})))
    step(page, "done").click()
    button(page, "Duplicate step").click()
    step(page, "pause").click()
    field(page, "On error").select_option("done_2")

    page.get_by_role("link", name="Back to the definition").click()
    button(page, "Save and leave").click()
    button(page, "Merge both").click()
    button(page, "Stay").click()
    button(page, "Publish…").click()
    expect(field(page, "Changes").get_by_role("listitem")).to_have_text(
        [
            "AddedStep done_2",
            'ChangedStep pausefor: "PT1H" "P2D"',
            "AddedEdge from pause to done_2, on error",
        ]
    )
    button(page, "Publish").click()
    expect(page.get_by_text("Published version 2")).to_be_visible()
    assert "pause error done_2" in edges(draft(wf).graph)


def test_a_conflict_while_publishing_renews_the_diff(wf, edit):
    page = edit(chain(PAUSE))
    wf.definitions.publish("flow")
    wf.definitions.save_draft("flow", chain(node("pause", "delay", {"for": "P2D"})))
    step(page, "pause").click()
    field(page, "On error").select_option("done")
    button(page, "Publish…").click()
    button(page, "Publish").click()
    button(page, "Take theirs").click()

    expect(field(page, "Changes")).to_have_text('ChangedStep pausefor: "PT1H" "P2D"')
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_count(0)


def test_files_json_and_review_flags(wf, edit):
    page = edit(chain())

    def choose(name, content):
        button(page, "Import and export").click()
        page.get_by_role("menuitem", name="Import").click()
        field(page, "File").set_input_files({"name": name, "mimeType": "", "buffer": content})

    flow = chain(node("alien", "no.such_type", ODD))
    choose("a.json", json.dumps(flow, indent=1).replace("\n", "\r\n").encode("utf-16"))
    button(page, "Replace this graph").click()
    button(page, "Import and export").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Export").click()
    exported = json.loads(Path(download.value.path()).read_text())
    assert json.dumps(exported["graph"]) == json.dumps(flow)

    button(page, "JSON").click()
    text = field(page, "The graph as JSON")
    opens_on = text.input_value().splitlines().index('      "id": "alien",')
    expect(problems(page)).to_contain_text(f"Line {opens_on}: alien")
    text.fill('{"nodes": [\n  {"id": 1}]}')
    expect(page.get_by_role("alert")).to_contain_text('Line 2, column 10: "id" must be text')
    expect(button(page, "Save")).to_be_disabled()
    text.fill(json.dumps(chain(PAUSE)))
    assert save(page) == 200
    assert draft(wf).graph == chain(PAUSE)

    hook = node("tell", "webhook", {"endpoint": "erp", "event": "opened"})
    other = template("other", graph([hook], ["start tell", "tell queued done"]))
    choose("a.yaml", f"# YAML\n{json.dumps(other)}".encode())
    button(page, "Make a new definition").click()
    expect(problems(page)).to_contain_text("The import cleared")
    button(page, "Accept").click()
    expect(problems(page)).not_to_contain_text("The import cleared")
    until(lambda: wf.definitions.flags("other") == [], "the flag to be resolved")


def test_a_viewer_can_change_nothing(edit):
    page = edit(chain(PAUSE), role="viewer")
    step(page, "pause").click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Delete")
    expect(field(page, "Then")).to_be_disabled()
    expect(field(page, "Label")).to_be_disabled()
    expect(page.locator(".builder-name")).to_have_text("PurchaseDraft savedRead only")
    expect(page.get_by_role("button", name=re.compile("Save|Publish|Delete"))).to_have_count(0)
    assert_accessible(page, ["light"])
