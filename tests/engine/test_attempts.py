"""Every call of a handler is an attempt on record, whatever the database does meanwhile."""

import signal
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import text, update
from sqlalchemy.orm import Session

from stepwell.testing import Harness
from stepwell.workflows.db import connect
from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.engine.execute import once
from stepwell.workflows.store import effects, instances, transitions
from stepwell.workflows.worker.process import Worker
from tests.engine.models import Order
from tests.engine.steering import PATIENCE, deliver, in_thread, log, step
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish

ONCE = {"max_attempts": 1}
POOL = {"queue": "stepwell"}
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def outage(monkeypatch):
    """Has a query fail for as long as `lasts()`, or else once."""

    def begin(module, name, lasts=None):
        real, failures = getattr(module, name), []

        def flaky(*arguments, **options):
            if lasts() if lasts else not failures:
                failures.append(name)
                raise DatabaseUnavailable("database_unavailable", "down")
            return real(*arguments, **options)

        monkeypatch.setattr(module, name, flaky)
        return failures

    return begin


def start(wf, *before):
    return wf.start(publish(wf, "flow", chain(*before, node("work", "t.work")))).id


def test_an_outage_in_once_repeats_the_effect_and_not_the_handler(wf, harness, outage):
    calls, failures = [], outage(effects, "finish")

    @wf.step("t.work", retry=ONCE)
    def work(ctx):
        calls.append("handler")
        ctx.once("receipt", lambda session: calls.append("effect"))

    run = start(wf)
    harness.travel(timedelta(seconds=5))
    assert (len(failures), calls) == (1, ["handler", "effect", "effect"])
    assert log(wf.instances.get(run))[1] == ("work", 1, "completed")


def test_a_handlers_read_of_an_earlier_output_waits_out_an_outage(wf, harness, outage):
    calls, failures = [], outage(instances, "latest_output")

    @wf.step("t.work", retry=ONCE)
    def work(ctx):
        calls.append(ctx.attempt)
        return ctx.output("first")

    run = start(wf, node("first", "t.echo", {"n": 1}), node("pause", "delay", {"for": "PT1S"}))
    harness.travel(timedelta(seconds=5))
    assert (len(failures), calls, step(wf.instances.get(run), "work").output) == (1, [1], {"n": 1})


def test_an_outage_that_escapes_from_a_handler_costs_an_attempt(wf, harness):
    calls = []

    @wf.step("t.work", retry={"max_attempts": 2, "backoff": [1]})
    def work(ctx):
        calls.append(ctx.attempt)
        raise DatabaseUnavailable("database_unavailable", "down")

    run = start(wf)
    harness.travel(timedelta(minutes=1))
    assert calls == [1, 2]
    assert wf.instances.get(run).failure.code == "database_unavailable"


def test_a_result_is_held_through_an_outage_that_outlasts_the_step_timeout(make, outage):
    wf, back_at = make(step_timeout=0.1), []
    wf.step("t.work", retry=ONCE, timeout=60)(lambda ctx: back_at.append(time.monotonic() + 0.5))
    outage(transitions, "write", lambda: back_at and time.monotonic() < back_at[0])
    with Harness(wf):
        deliver(wf, run := start(wf), **POOL)
        assert (len(back_at), wf.instances.get(run).status) == (1, "completed")


@on_postgres
@pytest.mark.parametrize(
    ("statements", "cause", "effects"),
    [
        (
            [
                "SET LOCAL temp_file_limit = '64kB'",
                "SET LOCAL work_mem = '64kB'",
                "SELECT count(*) FROM generate_series(1, 100000)",
            ],
            "temp_file_limit",
            2,
        ),
        (["SELECT pg_terminate_backend(pg_backend_pid())"], "terminating connection", 10),
    ],
)
def test_a_database_error_that_the_host_causes_costs_an_attempt(
    wf, harness, monkeypatch, statements, cause, effects
):
    calls, tries = [], []
    monkeypatch.setattr(once, "time", SimpleNamespace(monotonic=time.monotonic, sleep=float))

    def report(session):
        tries.append(1)
        for each in statements:
            session.execute(text(each))

    @wf.step("t.work", retry={"max_attempts": 2, "backoff": [1]})
    def work(ctx):
        calls.append(ctx.attempt)
        ctx.once("report", report)

    run = start(wf)
    harness.travel(timedelta(minutes=1))
    assert (calls, len(tries)) == ([1, 2], effects)
    assert cause in wf.instances.get(run).failure.message


@contextmanager
def paused_while_it_runs(wf, host, worker):
    """Gives the instance, whose handler has returned and whose row an open transaction holds."""
    calls = []
    with Session(host) as session:

        @wf.step("t.work", retry=ONCE, timeout=60)
        def work(ctx):
            calls.append(ctx.attempt)
            wf.instances.pause(ctx.instance_id, session=session)

        run = wf.start(publish(wf, "flow", chain(node("a", "t.work"), node("b", "t.nothing")))).id
        in_thread(lambda: deliver(wf, run, worker, **POOL)).result(PATIENCE / 3)
        yield run
        session.commit()
    wf.sweep()
    worker.slots.finish()
    wf.instances.resume(run)
    wf.runtime.dispatcher.drain()
    assert (calls, wf.instances.get(run).path) == ([1], ["start", "a", "b", "done"])


@on_postgres
def test_a_result_whose_row_is_locked_frees_the_slot_and_commits_later(wf, harness, host):
    worker = Worker(wf.runtime)
    with paused_while_it_runs(wf, host, worker):
        other = wf.start(publish(wf, "other", chain(node("a", "t.nothing")))).id
        deliver(wf, other, worker, **POOL)
        assert wf.instances.get(other).status == "completed"


@on_postgres
def test_a_result_does_not_time_out_while_its_row_is_locked(wf, harness, host):
    with paused_while_it_runs(wf, host, Worker(wf.runtime)) as run:
        harness.jump(timedelta(minutes=2))
        with host.connect() as connection:
            renewed = text("SELECT 1 FROM stepwell_workers WHERE id = :id")
            until(lambda: connection.scalar(renewed, {"id": run}))


@pytest.fixture
def short_lock_wait(monkeypatch):
    for module in (connect, once):
        monkeypatch.setattr(module, "LOCK_WAIT", 0.3, raising=False)


def test_a_handler_that_blocks_its_own_effect_fails_soon_and_names_the_lock(
    short_lock_wait, wf, harness, host
):
    with Session(host) as session:
        session.add(Order(id=1))
        session.commit()
    write = update(Order).values(state="paid")

    @wf.step("t.work", retry=ONCE)
    def work(ctx):
        with Session(host) as own:
            own.execute(write)
            in_thread(lambda: ctx.once("pay", lambda session: session.execute(write))).result(5)

    run = start(wf)
    harness.drain()
    failure = wf.instances.get(run).failure
    lock = 'relation "orders"' if host.name == "postgresql" else "SQLite's one write lock"
    assert failure.code == "lock_timeout"
    assert lock in failure.message
    assert "the handler's own session" in failure.message


@on_postgres
def test_a_pause_in_an_open_transaction_costs_an_effect_no_attempt(
    short_lock_wait, wf, harness, host
):
    waiting = text("SELECT 1 FROM pg_locks WHERE waitstart < clock_timestamp() - interval '0.6s'")
    with Session(host) as session:

        @wf.step("t.work", retry=ONCE)
        def work(ctx):
            wf.instances.pause(ctx.instance_id, session=session)
            ctx.once("receipt", lambda session: None)

        run = start(wf)
        running = in_thread(harness.drain)
        with host.connect() as connection:
            until(lambda: connection.scalar(waiting))
    running.result(PATIENCE)
    assert wf.instances.get(run).status == "completed"


def test_a_listener_that_exits_is_tried_again_and_stops_nothing(wf, harness):
    wf.on("instance.completed")(lambda event: sys.exit(3))
    wf.start(publish(wf, "flow", chain()))
    harness.drain()
    assert [each.error for each in wf.outbox.failing()] == ["SystemExit: 3"]


@pytest.mark.parametrize(
    ("handler", "stop"),
    [(lambda *_: sys.exit(1), SystemExit), (signal.default_int_handler, KeyboardInterrupt)],
)
def test_a_signal_that_stops_the_process_is_not_taken_for_the_handlers_error(
    wf, harness, handler, stop
):
    wf.step("t.work")(lambda ctx: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(stop):
            deliver(wf, start(wf))
    finally:
        signal.signal(signal.SIGINT, before)
