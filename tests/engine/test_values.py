"""An id is not taken for a number, and a decimal keeps its scale."""

from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from stepwell import Field
from tests.language.support import clause, refused
from tests.support.graphs import chain, node, publish

from .models import Order, register_orders

TOTAL = {"ref": "input.total"}


@pytest.fixture
def dispatch():
    return "run_on"


def taking(type):
    return {"trigger": "manual", "inputs": [{"name": "total", "type": type}]}


def echo(**config):
    return node("echo", "t.echo", config)


def echoed(wf, run):
    return next(step.output for step in wf.instances.get(run.id).steps if step.node == "echo")


@pytest.mark.parametrize(
    ("mine", "others", "own"),
    [
        ("007", ["7", 7, "07"], "007"),
        ("+420601", ["420601", 420601], "+420601"),
        (7, ["007", "+7"], "7"),
        (Decimal("19.90"), ["019.90"], 19.9),
    ],
)
def test_a_wait_takes_only_the_event_of_its_own_order(wf, harness, mine, others, own):
    where = clause("trigger.order", "equals", {"ref": "steps.order.output.id"})
    wf.step("t.order")(lambda ctx: {"id": mine})
    wait = node("paid", "wait", {"event": "paid", "where": where})
    run = wf.start(publish(wf, "flow", chain(node("order", "t.order"), wait)))
    harness.drain()
    for other in others:
        wf.emit("paid", {"order": other})
        harness.drain()
        assert wf.instances.get(run.id).status == "waiting", other
    wf.emit("paid", {"order": own})
    harness.drain()
    assert wf.instances.get(run.id).status == "completed"


def test_a_subjects_id_is_not_read_as_another_records_number(wf, host):
    register_orders(wf)
    with Session(host) as session, session.begin():
        session.add(Order(id=7))
    publish(wf, "flow", chain(), "order")
    assert wf.start("flow", ("order", "7")).created
    for lookalike in ("007", "+7", "0_7", " 7", "\u0667"):
        with refused("subject_missing"):
            wf.start("flow", ("order", lookalike))


def test_a_decimal_keeps_its_scale_in_fields_and_still_equals_the_shorter_one(wf, harness):
    fields = {"total": Field("decimal", writable=True), "label": Field("string", writable=True)}
    wf.subject("bill", fields=fields)
    wf.subjects.put("bill", 1, {"total": "5.00"})
    graph = chain(
        echo(before={"ref": "subject.total"}),
        node("total", "set_field", {"field": "subject.total", "value": TOTAL}),
        node("label", "set_field", {"field": "subject.label", "value": TOTAL}),
        node("equal", "wait", {"condition": clause("subject.total", "equals", 19.9)}),
        trigger=taking("decimal"),
    )
    run = wf.start(publish(wf, "flow", graph, "bill"), ("bill", 1), {"total": "19.90"})
    harness.drain()

    assert (wf.instances.get(run.id).status, echoed(wf, run)) == ("completed", {"before": "5.00"})
    assert list(map(str, wf.subjects.get("bill", 1).values())) == ["19.90", "19.90"]


def test_a_mapped_decimal_has_the_scale_that_its_column_keeps(wf, harness, host):
    class Base(DeclarativeBase):
        pass

    class Bill(Base):
        __tablename__ = "bills"
        id: Mapped[int] = mapped_column(primary_key=True)
        total: Mapped[Decimal]

    Base.metadata.create_all(host)
    register_orders(wf)
    wf.subject("bill", Bill, fields={"total": "decimal"})
    with Session(host) as session, session.begin():
        session.add_all([Order(id=1, total=Decimal("19.90")), Bill(id=1, total=Decimal("19.90"))])
    graph = chain(echo(total={"ref": "subject.total"}))
    runs = [wf.start(publish(wf, kind, graph, kind), (kind, 1)) for kind in ("order", "bill")]
    harness.drain()

    without_a_scale = "19.9" if host.dialect.name == "sqlite" else "19.90"
    assert [echoed(wf, run)["total"] for run in runs] == ["19.90", without_a_scale]


@pytest.mark.parametrize(
    ("type", "totals", "running"),
    [("decimal", ["19.90", "19.9", 19.9], 1), ("string", ["007", "7", "1.10", "1.1"], 4)],
)
def test_a_limits_key_is_a_numbers_value_and_a_texts_spelling(wf, harness, type, totals, running):
    settings = {"concurrency": {"limit": 1, "key": "input.total"}}
    rest = node("rest", "delay", {"for": "P1D"})
    publish(wf, "flow", chain(rest, trigger=taking(type), settings=settings))
    runs = [wf.start("flow", input={"total": total}) for total in totals]
    harness.drain()
    assert [wf.instances.get(run.id).node for run in runs].count("rest") == running


def test_a_burst_is_keyed_by_a_numbers_value_and_a_texts_spelling(wf, harness):
    settings = {"debounce": {"period": "PT30S", "key": "trigger.id"}}
    publish(wf, "flow", chain(trigger={"trigger": "event", "event": "e"}, settings=settings))
    for each in (7, "007", 7.0, "7"):
        wf.emit("e", {"id": each})
    harness.travel(timedelta(minutes=1))
    assert sorted(each.trigger["payload"]["id"] for each in wf.instances.list()) == ["007", "7"]


def test_a_decimal_is_one_of_its_options_at_any_scale(wf):
    trigger = taking("decimal")
    trigger["inputs"][0]["options"] = ["19.90", 5]
    publish(wf, "flow", chain(trigger=trigger))
    assert all(wf.start("flow", input={"total": each}).created for each in ("19.90", 19.9, "5.0"))


def test_a_whole_number_may_be_written_with_a_point_in_a_config(wf, harness):
    wf.step("t.copies", config={"type": "object", "properties": {"n": {"type": "integer"}}})(
        lambda ctx: None
    )
    rest = node("rest", "delay", {"for": {"amount": 2.0, "unit": "days"}})
    copies = node("copies", "t.copies", {"n": 2.0}, retry={"max_attempts": 2.0})
    publish(wf, "flow", chain(copies, rest, settings={"limits": {"max_steps": 9.0}}))
    for every in ({"every": "minutes", "interval": 5.0}, {"every": "month", "day": 2.0}):
        assert wf.validate(chain(trigger={"trigger": "schedule", "preset": every})).valid
    run = wf.start("flow")
    harness.travel(timedelta(hours=47))
    assert wf.instances.get(run.id).node == "rest"
    harness.travel(timedelta(hours=1))
    assert wf.instances.get(run.id).status == "completed"
