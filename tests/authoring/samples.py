"""Definition files, and the same workflows written with the builder."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from stepwell import builder as b
from stepwell.builder import Flow, Input, Retry, Stage, ref

ROOT = Path(__file__).resolve().parents[2]
SHARED = next((p / "shared" for p in ROOT.parents[:2] if (p / "shared").is_dir()), ROOT.parent)


def read(name):
    path = (SHARED if name.startswith("recipes/") else ROOT) / name
    if name.startswith("recipes/") and not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return json.loads(path.read_bytes())


def refund():
    flow = Flow("refund", "Refund an order")
    order, amount = ref("input.order"), ref("input.amount")
    inputs = [
        Input("order", "string", required=True),
        Input("amount", "decimal", required=True, rules=["min:1"]),
    ]
    large = flow.on_start("start", inputs=inputs).then(flow.condition("large", amount.gt(100)))
    review = flow.wait(
        "review",
        "refund.reviewed",
        match="any",
        where=ref("trigger.order").equals(order),
        timeout=b.duration(2, "business_days"),
    )
    approved = flow.condition("approved", review.output("payload.approved").equals(True))
    pay = flow.step("pay", "shop.pay_back", {"order": order, "amount": amount})
    paid, declined = flow.end("paid"), flow.end("declined")
    large.on("true", review).on("false", pay)
    review.on("received", approved)
    review.on("timed_out", flow.end("overdue", "failed", "Not reviewed in time"))
    approved.on("true", pay).on("false", declined)
    pay.then(paid)
    return flow


def parcel_returned():
    flow = Flow("parcel-returned", "Refund a parcel that came back")
    given = {"order": ref("trigger.order"), "amount": ref("trigger.value")}
    start = flow.on_event("start", "parcel.returned")
    start.then(flow.start_workflow("refund", refund(), given)).then(flow.end("done"))
    return flow


def loan():
    flow, second = Flow("loan", "Lend a book"), timedelta(seconds=1)
    inputs = [Input(name, "string", required=True) for name in ("title", "held_at")]
    request = flow.on_start("request", inputs=inputs)
    locate = flow.branch("locate", {"here": ref("input.held_at").equals("Central")}, "elsewhere")
    escalations = [
        b.after(second, b.notify("loan.reminder", b.user("Bea"))),
        b.after(second, b.reassign(b.user("Omar"))),
    ]
    release = flow.approval("release", b.user("Bea"), expires_in="P2D", escalations=escalations)
    van = flow.step("book_van", "library.book_van", retry=Retry(3, [1]))
    transit = flow.delay("in_transit", second)
    tell = flow.step("tell_reader", "library.tell_reader", {"title": ref("input.title")})
    collection = flow.wait("collection", "book.collected", match="any", timeout="P7D")
    lent, refused = flow.end("lent"), flow.end("refused", "failed", "It cannot travel")
    request.then(locate).on("here", tell).on("elsewhere", release)
    release.on("approved", van).on("rejected", refused).on("expired", refused)
    van.then(transit).then(tell).then(collection).then(lent)
    collection.on("timed_out", flow.end("uncollected", "failed", "Nobody came"))
    return flow


def nightly():
    flow = Flow("nightly", "Nightly clean-up")
    start = flow.on_schedule("start", "0 2 * * *", timezone="Europe/Bratislava")
    report = flow.step("report", "acme.create_task", {"title": "Nightly report"})
    start.then(report).then(flow.end("done"))
    return flow


def purchase_approval():
    flow = Flow(
        "purchase-approval",
        "Purchase approval",
        subject_type="document",
        timezone="Europe/Bratislava",
        calendar="weekdays",
    )
    start = flow.on_event("start", "purchase_request.submitted")
    big = flow.condition("big", ref("subject.amount").gt(Decimal(5000)))
    upwards = b.after(b.duration(2, "business_days"), b.reassign(ref("subject.approver_manager")))
    approve = flow.approval(
        "approve",
        ref("subject.approver"),
        rule="any",
        expires_in=b.duration(5, "business_days"),
        escalations=[upwards],
    )
    mark = flow.set_field("mark", "subject.priority", "approved")
    tell = flow.notify("tell", "purchase.rejected", ref("subject.requester"))
    start.then(big).on("true", approve).on("false", mark)
    approve.on("approved", mark).on("rejected", tell).on("expired", tell)
    tell.then(mark.then(flow.end("done")))
    return flow


def review():
    flow = Flow("review", "Review", subject_type="document")
    task = flow.on_start("start").then(flow.step("task", "acme.create_task", {"title": "Prepare"}))
    asked = task.then(flow.step("review", "acme.review", {"reviewer": 7, "after": task.id}))
    check = flow.condition("check", task.output("task_id").gt(0))
    child = flow.start_workflow("child", "helper")
    later = flow.delay("later", b.duration(1, "business_days", "weekdays"))
    done = flow.end("done")
    asked.on("approved", check).on("rejected", done).on("expired", done)
    check.on("true", child).on("false", done)
    child.then(later).then(done)
    return flow


CANONICAL = {
    "examples/refunds/flows/refund.json": refund,
    "examples/refunds/flows/parcel-returned.json": parcel_returned,
    "src/stepwell/demo/loan.json": loan,
    "recipes/nightly.json": nightly,
    "recipes/purchase-approval.json": purchase_approval,
}

TRIGGERS = {
    "manual": lambda flow: flow.on_start("start", condition=~ref("subject.number").empty()),
    "event": lambda flow: flow.on_event("start", "document.made", ui={"x": 1}),
    "cron": lambda flow: flow.on_schedule("start", "0 2 * * *", for_each="all", missed="none"),
    "preset": lambda flow: flow.on_schedule(
        "start", b.every("week", day=1, at="08:00"), for_each=ref("subject.amount").lt(5), limit=9
    ),
    "webhook": lambda flow: flow.on_webhook(
        "start", idempotency="header:X-Id", subject=("number", "payload.number")
    ),
}


def everything(trigger="manual"):
    """What the files leave out. It needs the definition `helper`."""
    flow = Flow(
        "all", subject_type="document", max_steps=50, retry=Retry(2), one_per_subject="queue"
    )
    amount, due, number = ref("subject.amount"), ref("subject.due"), ref("subject.number")
    mixed = b.any_of(
        amount.between(1, Decimal("2.50")) & amount.gte(1) & amount.lte(amount),
        due.before(b.relative(-timedelta(days=7))) | due.after(datetime(2030, 1, 1, tzinfo=UTC)),
        b.all_of(number.one_of({"b", "a"}), number.contains("x", ignore_case=True)),
        ref("subject.requester").equals(b.triggered_by()),
    )
    done, again = flow.end("done"), flow.loop("again", 3)
    child = flow.run_workflow("child", "helper", subject=None)
    staged = flow.approval(
        "staged",
        stages=[Stage([b.role("board"), b.user(7)], rule="quorum", quorum=2), Stage(b.user(8))],
        exclude=b.triggered_by(),
        continue_on_rejection=True,
    )
    preset = flow.approval("preset", preset=("two", [b.user(1), [b.user(2), b.user(3)]]))
    late = [b.after("P1D", b.start_workflow("helper"))]
    (
        TRIGGERS[trigger](flow)
        .then(flow.delay_until("date", datetime(2030, 1, 1, 9, tzinfo=UTC)))
        .then(flow.delay_until("eve", due, offset="-P1D"))
        .then(flow.wait_until("mixed", mixed, poll="PT5M", escalations=late))
        .then(flow.set_field("clear", ref("subject.priority"), None))
        .then(flow.transition("file", "file", reason="Done"))
        .then(flow.webhook("post", "main", "filed", {"number": number}))
        .then(flow.start_workflow("other", "helper", subject=number))
        .then(again)
    )
    again.on("continue", child).on("exhausted", staged)
    child.on("failed", done).then(again)
    staged.on("approved", preset).on("rejected", done).on("expired", done)
    preset.on("approved", done).on("rejected", done).on("expired", done)
    return flow
