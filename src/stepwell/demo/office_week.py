"""Runs the office's past week on a virtual clock, so that the console has a history to show."""

from datetime import UTC, datetime, timedelta
from random import Random

from stepwell.api.workflows import Workflows
from stepwell.testing.harness import Harness

from .office import STAFF, VISITOR
from .office_flows import flows

_CLAIMS = [
    ("Train to the timber fair", "184.00"),
    ("Team lunch", "86.40"),
    ("Hotel, two nights in Ghent", "312.50"),
    ("Taxi from the airport", "41.00"),
    ("Router bits", "129.90"),
    ("Safety boots", "74.95"),
    ("Joinery course", "640.00"),
]
_ORDERS = [
    ("Harbour Hotel", "1480.00", ["oak table", "bench"]),
    ("Linden School", "920.00", ["bookcase"]),
    ("Marlow & Sons", "5400.00", ["counter", "shelving", "stool"]),
    ("Cafe Juniper", "360.00", ["stool"]),
    ("Quill Books", "760.00", ["bookcase", "ladder"]),
]
# By how many hours ago: who was hired, and how far they have come.
_HIRES = {150: ("Ines Duarte", "ready"), 40: ("Kofi Mensah", "signed"), 9: ("Lena Vogt", "hired")}
_UNDECIDED = 50  # hours, for which approvals are left to the visitor


def fill(wf: Workflows) -> None:
    now, chance = datetime.now(UTC), Random(7)
    hours = [*range(166, 24, -5), *range(24, 0, -1)]
    with Harness(wf, now - timedelta(days=7)) as harness:
        for flow in flows():
            harness.sync(flow.template())
        for number, ago in enumerate(sorted({*hours, *_HIRES}, reverse=True)):
            harness.travel(now - timedelta(hours=ago, minutes=chance.randrange(-50, 0)))
            if ago > _UNDECIDED:
                _decide(wf, chance)
            if ago in _HIRES:
                _hire(wf, harness, *_HIRES[ago])
            if number % 2:
                _claim(wf, harness, number // 2)
            else:
                _order(wf, number // 2)
        harness.travel(now)
        withdrawn = _hire(wf, harness, "Sam Reyes", "hired")
        wf.instances.cancel(withdrawn, user="bea", reason="The offer was withdrawn")
        harness.drain()


def _claim(wf: Workflows, harness: Harness, number: int) -> None:
    purpose, amount = _CLAIMS[number % len(_CLAIMS)]
    claimant, subject = list(STAFF)[number % len(STAFF)], ("expense", f"E-{310 + number}")
    spent_on = (harness.now - timedelta(days=2)).date()
    fields = {"purpose": purpose, "amount": amount, "claimant": claimant, "spent_on": spent_on}
    wf.subjects.put(*subject, fields | {"state": "submitted"})
    wf.start("expense", subject, user=claimant)


def _order(wf: Workflows, number: int) -> None:
    customer, total, items = _ORDERS[number % len(_ORDERS)]
    subject = ("order", f"A-{1040 + number}")
    wf.subjects.put(*subject, {"customer": customer, "total": total, "items": items})
    wf.emit("order.placed", subject=subject)


def _decide(wf: Workflows, chance: Random) -> None:
    for approval in wf.approvals.pending(user=VISITOR):
        colleague = "omar" if approval.definition == "expense" else "bea"
        user = chance.choice([VISITOR, colleague])
        if chance.random() < 0.8:
            wf.approvals.decide(approval.id, user=user, decision="approve")
        else:
            wf.approvals.decide(approval.id, user=user, decision="reject", comment="Over budget")


def _hire(wf: Workflows, harness: Harness, name: str, stage: str) -> str:
    run = wf.start("onboarding", input={"name": name}, user="bea")
    assert run.id
    if stage != "hired":
        wf.signal(run.id, "contract.signed", {"by": name})
    harness.drain()
    if stage == "ready":
        harness.submit(run, user="tom", data={"laptop": "13 inch", "monitors": 2})
    return run.id
