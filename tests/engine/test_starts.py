"""Starting: checks, keys, one instance for a subject, and the caller's transaction."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import create_engine, make_url, select
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from stepwell import StepwellError
from tests.engine.conftest import every_dispatch
from tests.engine.models import Order, register_orders
from tests.engine.steering import rows, step
from tests.support.graphs import chain, node, publish

WAIT = node("wait", "wait", {"event": "go"})


def test_a_repeated_key_gives_the_first_instance_until_it_expires(wf, harness):
    publish(wf, "flow", chain())
    first = wf.start("flow", key=7)
    harness.travel(timedelta(days=29))
    wf.definitions.retire("flow")
    again = wf.start("flow", key="7")
    assert (first.created, again.created, again.id) == (True, False, first.id)

    wf.definitions.activate("flow")
    assert wf.start("flow", key=7, owner="a").created
    harness.travel(timedelta(days=1, seconds=1))
    assert wf.start("flow", key=7).created
    assert wf.instances.count(key=7) == 3


def test_a_false_trigger_condition_skips_the_start(wf, harness):
    condition = {"field": "input.n", "op": "gt", "value": 1}
    publish(
        wf,
        "flow",
        chain(
            trigger={
                "trigger": "manual",
                "condition": condition,
                "inputs": [{"name": "n", "type": "integer"}],
            }
        ),
    )
    skipped = wf.start("flow", input={"n": 1}, key="k")
    assert (skipped.id, skipped.created, skipped.skipped) == (None, False, "condition_false")
    assert wf.start("flow", input={"n": 2}, key="k").created


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"definition": "plian"}, 'unknown_definition.*did you mean "plain"'),
        ({"definition": None}, "invalid_definition_key"),
        ({"definition": "draft"}, "definition_not_active.*never been published"),
        ({"definition": "on-event"}, "trigger_mismatch"),
        ({"definition": "plain", "subject": ("ticket", 1)}, "subject_type_mismatch"),
        ({"definition": "tickets"}, "subject_type_mismatch"),
        ({"definition": "tickets", "subject": ("tiket", 1)}, 'unknown_subject_type.*"ticket"'),
        ({"definition": "tickets", "subject": ("ticket", 2)}, "subject_missing"),
        ({"definition": "tickets", "subject": "ticket:1"}, r"pass \(type, id\)"),
        (
            {"definition": "tickets", "subject": ("ticket", 1), "owner": "b"},
            "subject_owner_mismatch",
        ),
        ({"definition": "typed", "input": {"n": "many"}}, "(?s)invalid_trigger_input.*n.*mail"),
        ({"definition": "plain", "input": {"x": float("inf")}}, "invalid_trigger_input.*input.x"),
        ({"definition": "plain", "key": "a\x00"}, "invalid_argument"),
        ({"definition": "plain", "key": "k" * 256}, "255"),
        ({"definition": "plain", "session": "yes"}, "invalid_session"),
    ],
)
def test_a_bad_start_is_refused_and_stores_nothing(make, arguments, fault):
    wf = make()
    inputs = [
        {"name": "n", "type": "integer"},
        {"name": "mail", "type": "string", "required": True},
    ]
    publish(wf, "plain", chain())
    publish(wf, "tickets", chain(), "ticket")
    publish(wf, "typed", chain(trigger={"trigger": "manual", "inputs": inputs}))
    publish(wf, "on-event", chain(trigger={"trigger": "event", "event": "go"}))
    wf.definitions.create("draft")
    wf.subjects.put("ticket", 1, {}, owner="a")
    with pytest.raises(StepwellError, match=fault):
        wf.start(**arguments)
    assert rows(wf, "instances") == 0


@every_dispatch
def test_a_batch_starts_whole_or_not_at_all(wf, harness):
    publish(wf, "flow", chain())
    with pytest.raises(StepwellError, match=r'starts\[1\].*did you mean "input"'):
        wf.start_many([{"definition": "flow"}, {"definition": "flow", "inputs": {}}])
    assert wf.instances.count() == 0
    results = wf.start_many({"definition": "flow", "key": n % 2} for n in range(3))
    harness.drain()
    assert [each.created for each in results] == [True, True, False]
    assert wf.instances.count(status="completed") == 2


def one_per_subject(wf, mode):
    publish(wf, "flow", chain(WAIT, settings={"one_per_subject": mode}), "ticket")
    for ticket in (1, 2):
        wf.subjects.put("ticket", ticket, {})
    return [wf.start("flow", ("ticket", ticket)) for ticket in (1, 1, 1, 2)]


def places(wf, harness, started):
    harness.drain()
    return [
        (each.status, each.node) for each in (wf.instances.get(one.id) for one in started if one.id)
    ]


def test_one_per_subject_can_skip(wf, harness):
    started = one_per_subject(wf, "skip")
    assert [each.skipped for each in started] == [None, "subject_busy", "subject_busy", None]
    wf.instances.cancel(started[0].id)
    assert wf.start("flow", ("ticket", 1)).created


@every_dispatch
def test_one_per_subject_can_replace(wf, harness):
    started = one_per_subject(wf, "replace")
    assert [status for status, _ in places(wf, harness, started)] == ["cancelled"] * 2 + [
        "waiting"
    ] * 2
    assert wf.instances.get(started[0].id).cancel_reason == f"replaced by {started[1].id}"


@every_dispatch
def test_one_per_subject_can_queue_in_order(wf, harness):
    started = one_per_subject(wf, "queue")
    assert [at for _, at in places(wf, harness, started)] == ["wait", "start", "start", "wait"]
    wf.signal(started[0].id, "go")
    assert [at for _, at in places(wf, harness, started)] == ["done", "wait", "start", "wait"]
    wf.instances.cancel(started[1].id)
    assert places(wf, harness, started)[2] == ("waiting", "wait")


@every_dispatch
def test_a_queued_instance_does_not_take_the_event_of_the_one_before_it(wf, harness):
    started = one_per_subject(wf, "queue")
    harness.drain()
    wf.emit("go", subject=("ticket", 1))
    assert [at for _, at in places(wf, harness, started)] == ["done", "wait", "start", "wait"]


def test_a_retry_cannot_make_a_second_active_instance_for_a_subject(wf, harness):
    wf.step("t.first")(lambda ctx: ctx.fail("no", "no") if ctx.input else None)
    publish(
        wf,
        "flow",
        chain(node("first", "t.first"), WAIT, settings={"one_per_subject": "skip"}),
        "ticket",
    )
    wf.subjects.put("ticket", 1, {})
    failed = wf.start("flow", ("ticket", 1), {"fail": True})
    harness.drain()
    wf.start("flow", ("ticket", 1))
    with pytest.raises(StepwellError, match="instance_not_retryable.*one_per_subject"):
        wf.instances.retry(failed.id)


@pytest.fixture
def calls(wf, host):
    register_orders(wf)
    calls = []
    wf.step("t.see")(lambda ctx: calls.append(ctx.subject.lines))
    publish(wf, "flow", chain(node("see", "t.see")), "order")
    return calls


@every_dispatch
def test_nothing_runs_before_the_callers_commit_and_then_the_step_sees_the_row(
    wf, harness, host, calls
):
    with Session(host) as session:
        session.add(order := Order(lines=3))
        started = wf.start("flow", order, session=session)
        with session.begin_nested():
            session.add(Order())
        assert (wf.instances.count(), list(wf.runtime.dispatcher.messages), calls) == (0, [], [])
        session.commit()
    assert wf.runtime.dispatcher.messages or calls
    harness.drain()
    assert (wf.instances.get(started.id).status, calls) == ("completed", [3])


@every_dispatch
def test_a_rollback_leaves_no_row_message_or_event(wf, harness, host, calls):
    publish(wf, "listener", chain(trigger={"trigger": "event", "event": "placed"}))
    with Session(host) as session:
        session.add(order := Order())
        wf.start("flow", order, session=session)
        wf.emit("placed", subject=order, session=session)
        wf.subjects.put("ticket", 1, {}, session=session)
        session.rollback()
        session.add(Order())
        session.commit()
    assert not wf.runtime.dispatcher.messages
    harness.drain()
    assert [rows(wf, table) for table in ("instances", "events", "outbox", "records")] == [0] * 4
    assert calls == []


@every_dispatch
def test_a_start_on_a_connection_is_sent_by_the_next_sweep(wf, harness, host, calls):
    with host.begin() as connection:
        connection.execute(Order.__table__.insert().values(id=1, lines=4))
        wf.start("flow", ("order", 1), session=connection)
    assert not wf.runtime.dispatcher.messages
    wf.sweep()
    wf.runtime.dispatcher.drain()
    assert calls == [4]


def test_a_scoped_session_is_taken_for_its_session(wf, harness, host, calls):
    session = scoped_session(sessionmaker(host))
    session.add(order := Order(lines=2))
    wf.start("flow", order, session=session)
    session.commit()
    session.remove()
    harness.drain()
    assert calls == [2]


def test_a_failover_makes_no_session_foreign_for_good(wf, harness, host, monkeypatch):
    wf.step("t.pay")(lambda ctx: {"paid": ctx.once("pay", lambda session: True)})
    publish(wf, "flow", chain(node("pay", "t.pay")))
    with monkeypatch.context() as patch:
        patch.setattr("stepwell.workflows.db.database._identity", lambda connection: object())
        run = wf.start("flow").id
        harness.drain()
        assert wf.instances.get(run).status == "completed"
        with Session(host) as session, pytest.raises(StepwellError, match="foreign_session"):
            wf.start("flow", session=session)
    with Session(host) as session:
        assert wf.start("flow", session=session).created


def test_a_session_on_another_database_is_refused(wf, harness, postgres, tmp_path):
    publish(wf, "flow", chain())
    other = postgres.create_database()
    for url in (
        f"sqlite:///{tmp_path}/other.db",
        other.replace("postgresql:", "postgresql+psycopg:"),
    ):
        engine = create_engine(url)
        with Session(engine) as session:
            with pytest.raises(StepwellError, match="foreign_session"):
                wf.start("flow", session=session)
            assert session.scalar(select(1)) == 1
        engine.dispose()
    postgres.drop_database(other)


@every_dispatch
def test_async_sessions_commit_and_roll_back_their_starts(wf, harness, database_url, calls):
    url = make_url(database_url)
    driver = {"postgresql": "postgresql+asyncpg", "sqlite": "sqlite+aiosqlite"}[url.drivername]
    publish(wf, "waits", chain(WAIT))

    async def main():
        engine = create_async_engine(url.set(drivername=driver))
        waiting = await wf.aio.start("waits")
        for lines, finish in ((1, AsyncSession.rollback), (2, AsyncSession.commit)):
            async with AsyncSession(engine) as session:
                session.add(order := Order(lines=lines))
                started = await wf.aio.start("flow", order, key="k", session=session)
                await wf.aio.emit("go", {"lines": lines}, session=session)
                await finish(session)
        async with engine.begin() as connection:
            await wf.aio.for_owner("a").start("waits", session=connection)
        await engine.dispose()
        await asyncio.to_thread(harness.drain)
        return await wf.aio.instances.get(started.id), await wf.aio.instances.get(waiting.id)

    started, waiting = asyncio.run(main())
    assert (started.status, calls) == ("completed", [2])
    assert step(waiting, "wait").output == {"payload": {"lines": 2}}
    assert wf.instances.count(owner="a", status="waiting") == 1


def test_instances_are_listed_newest_first_in_pages(wf, harness):
    publish(wf, "flow", chain(WAIT), "ticket")
    publish(wf, "other", chain())
    wf.subjects.put("ticket", 1, {})
    ids = [wf.start("flow", ("ticket", 1)).id for _ in range(5)]
    wf.start("other")
    harness.drain()
    first = wf.instances.list(definition="flow", limit=3)
    rest = wf.instances.list(subject=("ticket", 1), status=first[0].status, before=first[-1].id)
    assert [each.id for each in first + rest] == ids[::-1]
    assert rest[0].path == ["start", "wait"]
    with pytest.raises(StepwellError, match='did you mean "waiting"'):
        wf.instances.count(status="wating")
    with pytest.raises(StepwellError, match="wait_timeout.*waiting at wait"):
        wf.instances.wait(ids[0], timeout=0.01)


def test_a_refused_batch_leaves_nothing_in_the_callers_transaction(wf, harness, host):
    publish(wf, "flow", chain())
    with Session(host) as session, session.begin(), pytest.raises(StepwellError, match="unknown"):
        wf.start_many([{"definition": "flow"}, {"definition": "other"}], session=session)
    assert wf.instances.count() == 0


def test_a_publish_that_was_rolled_back_is_forgotten(wf, harness, host):
    wf.definitions.create("flow")
    with Session(host) as session:
        wf.definitions.publish("flow", session=session)
        wf.start("flow", session=session)
    started = wf.start(publish(wf, "flow", chain(node("new", "t.nothing"))))
    harness.drain()
    assert wf.instances.get(started.id).path == ["start", "new", "done"]
