"""Mapped, adapted and kept subjects, owners, and `once()`."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from stepwell import Field, StepwellError
from tests.engine.conftest import every_dispatch
from tests.engine.models import Order, Receipt, Team, register_orders
from tests.engine.steering import log, step
from tests.support.graphs import chain, node, publish, template

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})


@pytest.fixture
def session(wf, host):
    register_orders(wf)
    with Session(host) as session:
        session.add_all(
            [Team(id=1, plan="gold"), Team(id=2), Order(id=1, team_id=1, total=Decimal("12.50"))]
        )
        session.commit()
        yield session


def run(wf, harness, *nodes):
    started = wf.start(publish(wf, "flow", chain(*nodes), "order"), ("order", 1))
    harness.drain()
    return wf.instances.get(started.id)


def receipts(session):
    return session.scalars(select(Receipt.text).order_by(Receipt.id)).all()


def test_fields_are_read_through_relations_and_from_the_owner(wf, harness, session):
    wf.owner(Team, fields={"plan": "string"})
    paths = ("subject.total", "subject.plan", "owner.plan")
    instance = run(wf, harness, node("read", "t.echo", {path: {"ref": path} for path in paths}))
    assert step(instance, "read").output == dict(zip(paths, ("12.50", "gold", "gold"), strict=True))
    assert instance.owner == "1"


def test_set_field_writes_a_mapped_row_in_utc(wf, harness, session):
    config = {"field": "subject.checked_at", "value": "2027-03-01T12:00:00+05:00"}
    assert run(wf, harness, node("mark", "set_field", config)).status == "completed"
    assert session.get(Order, 1).checked_at.replace(tzinfo=UTC) == datetime(
        2027, 3, 1, 7, tzinfo=UTC
    )


@every_dispatch
def test_a_commit_that_changes_a_field_ends_a_condition_wait(wf, harness, session):
    paid = {"field": "subject.state", "op": "equals", "value": "paid"}
    instance = run(wf, harness, node("wait", "wait", {"condition": paid}))
    session.get(Order, 1).state = "paid"
    session.commit()
    harness.drain()
    assert wf.instances.get(instance.id).status == "completed"


@every_dispatch
def test_deleting_the_subject_cancels_its_instances_once_it_commits(wf, harness, session):
    instance = run(wf, harness, WAIT)
    session.add(Team(id=3))
    with session.begin_nested() as savepoint:
        session.delete(session.get(Order, 1))
        session.flush()
        savepoint.rollback()
    session.commit()
    assert wf.instances.get(instance.id).status == "waiting"
    session.delete(session.get(Order, 1))
    session.commit()
    assert wf.instances.get(instance.id).cancel_reason == "subject_deleted"


@every_dispatch
def test_a_step_may_delete_its_own_subject_and_go_on_to_the_end(wf, harness, session):
    wf.step("t.drop")(lambda ctx: ctx.once("drop", lambda session: session.delete(ctx.subject)))
    assert run(wf, harness, node("drop", "t.drop")).status == "completed"
    assert session.get(Order, 1) is None


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (Order.__table__.delete(), "subject_missing"),
        (Order.__table__.update().values(team_id=2), "owner_mismatch"),
    ],
)
def test_no_handler_runs_for_a_subject_that_is_gone_or_has_changed_owner(
    wf, harness, session, change, code
):
    calls = []
    wf.step("t.note")(calls.append)
    instance = run(wf, harness, node("pause", "delay", {"for": "PT1H"}), node("note", "t.note"))
    session.execute(change)
    session.commit()
    harness.travel(HOUR)
    assert (wf.instances.get(instance.id).failure.code, calls) == (code, [])


def test_an_instance_that_failed_in_a_wait_hears_events_again_after_a_retry(wf, harness, session):
    instance = run(wf, harness, WAIT)
    session.execute(Order.__table__.update().values(team_id=2))
    session.commit()
    wf.signal(instance.id, "go", {"n": 1})
    harness.drain()
    assert wf.instances.get(instance.id).failure.code == "owner_mismatch"
    session.execute(Order.__table__.update().values(team_id=1))
    session.commit()
    wf.instances.retry(instance.id)
    harness.drain()
    assert step(wf.instances.get(instance.id), "wait").output == {"payload": {"n": 1}}


def test_once_commits_its_writes_once_and_repeats_its_result(wf, harness, session):
    results = []

    @wf.step("t.bill")
    def bill(ctx):
        def write(session):
            session.add(receipt := Receipt(text=f"attempt {ctx.attempt}", order=ctx.subject))
            ctx.subject.lines += 1
            session.commit()
            return {"id": receipt.id, "sum": Decimal("1.10")}

        results.append(ctx.once("bill", write))
        if ctx.attempt < 3:
            raise ConnectionError

    instance = run(wf, harness, node("bill", "t.bill"))
    harness.travel(HOUR)
    assert wf.instances.get(instance.id).status == "completed"
    assert results == [{"id": 1, "sum": "1.10"}] * 3
    assert (receipts(session), session.get(Order, 1).lines) == (["attempt 1"], 2)


@every_dispatch
def test_an_error_in_once_undoes_it_with_the_engine_calls_inside(wf, harness, session):
    publish(wf, "other", chain())

    @wf.step("t.bill")
    def bill(ctx):
        def write(session):
            wf.start("other")
            session.execute(insert(Receipt).values(text="a"))
            session.commit()
            return session.execute(insert(Receipt).values(text="a" if ctx.attempt == 1 else "b"))

        return {"result": ctx.once("bill", write)}

    instance = run(wf, harness, node("bill", "t.bill"))
    assert "IntegrityError" in instance.steps[1].error.message
    assert (receipts(session), wf.instances.count(definition="other")) == ([], 0)
    harness.travel(HOUR)
    assert (receipts(session), wf.instances.count(definition="other", status="completed")) == (
        ["a", "b"],
        1,
    )


@pytest.mark.parametrize(
    ("misuse", "code"),
    [
        (lambda ctx, session: session.rollback(), "invalid_effect"),
        (lambda ctx, session: ctx.once("inner", lambda session: 1), "invalid_effect"),
        (lambda ctx, session: object(), "invalid_output"),
    ],
)
def test_a_misused_once_stores_nothing(wf, harness, session, misuse, code):
    def write(ctx, session):
        session.execute(insert(Receipt).values(text="a"))
        return misuse(ctx, session)

    wf.step("t.bill")(lambda ctx: ctx.once("bill", lambda session: write(ctx, session)))
    assert run(wf, harness, node("bill", "t.bill")).failure.code == code
    assert receipts(session) == []


@pytest.mark.parametrize(
    ("saves", "code", "lines"), [(True, None, 2), (False, "unsaved_changes", 1)]
)
def test_a_change_to_the_subject_is_saved_by_once_or_fails_the_step(
    wf, harness, session, saves, code, lines
):
    @wf.step("t.change")
    def change(ctx):
        ctx.subject.lines += 1
        if saves:
            ctx.once("save", lambda session: session.add(ctx.subject))

    failure = run(wf, harness, node("change", "t.change")).failure
    assert (failure and failure.code, session.get(Order, 1).lines) == (code, lines)


@every_dispatch
def test_the_owner_context_surrounds_loads_handlers_and_effects(wf, harness):
    inside, seen = [], []

    @wf.owner_context
    def acting(owner):
        inside.append(owner)
        yield
        inside.pop()

    class Source:
        def load(self, record_id):
            seen.append(("load", *inside))
            return {"team": "a"}

    wf.subject("thing", Source(), owner="team")
    wf.step("t.look")(lambda ctx: ctx.once("look", lambda session: seen.append(("once", *inside))))
    publish(wf, "flow", chain(node("look", "t.look")), "thing")
    wf.start("flow", ("thing", 1), owner="a")
    harness.drain()
    assert seen == [("load", "a"), ("load", "a"), ("once", "a")]


def test_an_adapter_identifies_reads_and_writes_its_own_objects(wf, harness):
    class Page:
        id, meta = "home", {"title": "Old"}
        reviewed = False

    page = Page()

    class Pages:
        def load(self, record_id):
            return page if record_id == page.id else None

        def identify(self, record):
            return record.id if isinstance(record, Page) else None

        def write(self, record_id, name, value):
            setattr(page, name, value)

    fields = {
        "title": Field("string", path="meta.title"),
        "reviewed": Field("boolean", writable=True),
    }
    wf.subject("page", Pages(), fields=fields)
    nodes = [
        node("read", "t.echo", {"t": {"ref": "subject.title"}}),
        node("mark", "set_field", {"field": "subject.reviewed", "value": True}),
    ]
    started = wf.start(publish(wf, "flow", chain(*nodes), "page"), page)
    harness.drain()
    assert (step(wf.instances.get(started.id), "read").output, page.reviewed) == (
        {"t": "Old"},
        True,
    )


def test_kept_records_merge_check_their_fields_and_can_be_deleted(wf, harness):
    wf.subjects.put("ticket", 1, {"state": "new", "due": date(2027, 2, 1)})
    wf.subjects.put("ticket", "1", {"total": "9.90"})
    assert wf.subjects.get("ticket", 1) == {
        "state": "new",
        "due": date(2027, 2, 1),
        "total": Decimal("9.9"),
    }
    for fields, fault in (
        ({"stat": "new"}, 'did you mean "state"'),
        ({"state": "odd"}, "one of new, done"),
        ({"total": "x"}, "decimal"),
    ):
        with pytest.raises(StepwellError, match=fault):
            wf.subjects.put("ticket", 2, fields)
    waiting = wf.start(publish(wf, "flow", chain(WAIT), "ticket"), ("ticket", 1)).id
    wf.subjects.delete("ticket", 1)
    assert wf.instances.get(waiting).cancel_reason == "subject_deleted"
    for gone in (1, 2):
        with pytest.raises(StepwellError, match="subject_missing"):
            wf.subjects.get("ticket", gone)


def test_kept_owner_fields_are_read_by_graphs(wf, harness):
    wf.owner(fields={"plan": "string"})
    wf.owners.put("a", {"plan": "gold"})
    publish(wf, "flow", chain(node("read", "t.echo", {"plan": {"ref": "owner.plan"}})), owner="a")
    started = wf.for_owner("a").start("flow")
    harness.drain()
    assert step(wf.instances.get(started.id), "read").output == {"plan": "gold"}


def test_a_field_that_the_model_lacks_is_refused_at_registration(make):
    with pytest.raises(StepwellError, match='no attribute "totl"; did you mean "total"'):
        make().subject("order", Order, fields={"totl": "decimal"})


def test_an_owners_published_definition_replaces_the_app_wide_one(wf, harness):
    on_go = {"trigger": "event", "event": "go"}
    publish(wf, "flow", chain(node("common", "t.nothing"), trigger=on_go))
    publish(wf, "flow", chain(node("custom", "t.nothing"), trigger=on_go), owner="a")
    publish(wf, "flow", chain(), owner="manual")
    wf.definitions.sync(template("flow", chain()), owner="drafting")
    started = {
        owner: wf.emit("go", owner=owner).started for owner in ("a", "b", "manual", "drafting")
    }
    harness.drain()
    assert {
        owner: [wf.instances.get(each).path[1] for each in ids] for owner, ids in started.items()
    } == {
        "a": ["custom"],
        "b": ["common"],
        "manual": [],
        "drafting": ["common"],
    }


def test_one_owner_finds_nothing_of_anothers(wf, harness):
    a, b = wf.for_owner("a"), wf.for_owner("b")
    a.subjects.put("ticket", 1, {"state": "new"})
    publish(a, "flow", chain(WAIT), "ticket")
    waiting = a.start("flow", ("ticket", 1)).id
    harness.drain()
    refused = {
        "unknown_instance": [
            b.instances.get,
            b.instances.cancel,
            b.instances.retry,
            lambda id: b.signal(id, "go"),
        ],
        "unknown_definition": [
            lambda _: b.definitions.get("flow"),
            lambda _: b.definitions.retire("flow"),
            lambda _: b.start("flow"),
        ],
        "subject_missing": [
            lambda _: b.subjects.get("ticket", 1),
            lambda _: b.subjects.put("ticket", 1, {"state": "done"}),
            lambda _: b.subjects.delete("ticket", 1),
            lambda _: b.emit("go", subject=("ticket", 1)),
            lambda _: b.touch(("ticket", 1)),
        ],
        "owner_mismatch": [
            lambda _: b.instances.list(owner="a"),
            lambda _: b.emit("go", owner="a"),
        ],
    }
    for code, calls in refused.items():
        for call in calls:
            with pytest.raises(StepwellError) as refusal:
                call(waiting)
            assert refusal.value.code == code
    assert (
        b.instances.list(),
        b.instances.count(),
        b.definitions.list(),
        wf.definitions.list(),
    ) == ([], 0, [], [])
    harness.drain()
    assert log(a.instances.get(waiting))[-1] == ("wait", 1, "waiting")
    assert a.subjects.get("ticket", 1) == {"state": "new"}


def test_once_reads_rows_as_they_are_and_not_as_the_attempt_first_saw_them(wf, harness, session):
    @wf.step("t.add")
    def add(ctx):
        session.execute(Order.__table__.update().values(lines=100))
        session.commit()

        def write(own):
            own.scalars(select(Order).with_for_update()).one().lines += 1

        ctx.once("add", write)

    run(wf, harness, node("add", "t.add"))
    assert session.get(Order, 1).lines == 101


@every_dispatch
def test_once_runs_in_a_plain_handler_under_the_callers_own_event_loop(wf, harness):
    wf.step("t.note")(lambda ctx: {"n": ctx.once("note", lambda session: 1)})
    publish(wf, "flow", chain(node("note", "t.note")))

    async def caller():
        started = wf.start("flow")
        harness.drain()
        return wf.instances.get(started.id)

    assert step(asyncio.run(caller()), "note").output == {"n": 1}


@pytest.mark.parametrize("mode", ["skip", "queue", "replace"])
def test_one_per_subject_counts_each_owner_apart(wf, harness, mode):
    class Countries:
        def load(self, record_id):
            return {}

    wf.subject("country", Countries())
    publish(wf, "flow", chain(WAIT, settings={"one_per_subject": mode}), "country")
    for owner in "ab":
        wf.for_owner(owner).start("flow", ("country", "cz"))
    harness.drain()
    assert [(each.status, each.node) for each in wf.instances.list()] == [("waiting", "wait")] * 2
