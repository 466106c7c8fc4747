"""A proxy stops forwarding its open connections, and neither side hears of it."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import exc, make_url, text

from stepwell import StepwellError, Workflows
from stepwell.testing import Harness
from stepwell.workflows.db import connect, silence
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish
from tests.support.pgbouncer import PgBouncer
from tests.support.relay import Relay

TIMEOUT = 0.1


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_TIMEOUT", str(TIMEOUT))
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def relay(postgres_url, stack):
    return stack.enter_context(Relay(postgres_url))


@pytest.fixture
def wf(relay, stack):
    wf = stack.enter_context(closing(Workflows(database_url=relay.url)))
    publish(wf, "flow", chain())
    return wf


@pytest.fixture
def admin(postgres_url, stack):
    return stack.enter_context(psycopg.connect(postgres_url, autocommit=True))


def soon(call, *arguments):
    """Its result, or a failed test if it hangs."""
    future = Future()

    def run():
        try:
            future.set_result(call(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(timeout=30)


def sessions(admin):
    query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
    others = " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    return {pid for (pid,) in admin.execute(query + others)}


def test_a_call_on_a_silent_connection_times_out_and_the_next_one_works(
    wf, relay, monkeypatch, caplog
):
    monkeypatch.setattr(connect, "PING_AFTER", 3600)
    relay.silence()
    with pytest.raises(StepwellError, match="database_unavailable.*has been silent"):
        soon(wf.start, "flow")
    assert soon(wf.start, "flow").created
    assert caplog.text.count("has been silent") == 1


def test_a_connection_that_went_silent_while_unused_fails_no_call(wf, relay, monkeypatch):
    monkeypatch.setattr(connect, "PING_AFTER", 0)
    relay.silence()
    assert soon(wf.start, "flow").created


def test_a_call_times_out_when_no_new_connection_can_be_made_either(wf, relay):
    relay.silence(refusing=True)
    with pytest.raises(StepwellError, match="database_unavailable"):
        soon(wf.start, "flow")


def test_one_silent_connection_has_both_pools_replaced_and_their_sessions_ended(
    wf, relay, admin, monkeypatch
):
    monkeypatch.setattr(connect, "PING_AFTER", 3600)
    engines = [wf.runtime.database.engine(own=own) for own in (True, False)] * 3

    def use_several():
        with ExitStack() as held:
            for engine in engines:
                assert held.enter_context(engine.connect()).scalar(text("SELECT 1")) == 1

    use_several()
    before = sessions(admin)
    relay.silence()
    with pytest.raises(StepwellError, match="has been silent"):
        soon(wf.start, "flow")

    soon(use_several)
    until(lambda: not before & sessions(admin), "the end of the silent sessions")


def test_a_silent_commit_is_given_up_and_its_locks_are_freed(wf, relay, admin):
    with wf.runtime.database.engine(own=False).connect() as connection:
        connection.execute(text("SELECT pg_advisory_xact_lock(7)"))
        relay.silence()
        with pytest.raises(exc.OperationalError, match="has been silent"):
            soon(connection.commit)
    until(lambda: admin.execute("SELECT pg_try_advisory_xact_lock(7)").fetchone()[0], "the lock")


@pytest.mark.parametrize("pooled", [False, True])
def test_a_long_statement_in_once_is_not_cut(postgres, postgres_url, stack, pooled, caplog):
    url = postgres_url
    if pooled:
        url = stack.enter_context(PgBouncer(postgres.port)).through(url)
    wf = stack.enter_context(closing(Workflows(database_url=url, pgbouncer=pooled)))

    @wf.step("t.slow")
    def slow(ctx):
        query = text(f"SELECT 7 FROM pg_sleep({10 * TIMEOUT})")
        return {"answer": ctx.once("slow", lambda session: session.scalar(query))}

    with Harness(wf) as harness:
        run = wf.start(publish(wf, "flow", chain(node("slow", "t.slow")))).id
        harness.drain()
    assert wf.instances.get(run).steps[1].output == {"answer": 7}
    assert "silent" not in caplog.text


@pytest.fixture
def small_pool(postgres, postgres_url, stack):
    """The URL of a pooler that has one connection to the server."""
    return stack.enter_context(PgBouncer(postgres.port, default_pool_size=1)).through(postgres_url)


@pytest.fixture
def questions(monkeypatch):
    """Has an entry for each that has been asked, whatever came of it."""
    asked, ask = [], silence._Watched._ask

    def counted(*arguments):
        try:
            ask(*arguments)
        finally:
            asked.append(arguments)

    monkeypatch.setattr(silence._Watched, "_ask", counted)
    return asked


def in_background(stack, url, statement):
    wf = stack.enter_context(closing(Workflows(database_url=url, pgbouncer=True)))
    connection = stack.enter_context(wf.runtime.database.engine(own=False).connect())
    return lambda: stack.enter_context(ThreadPoolExecutor(1)).submit(
        connection.scalar, text(statement)
    )


def test_a_statement_is_not_cut_when_the_pooler_has_no_room_for_the_question(
    small_pool, admin, stack, questions, monkeypatch
):
    monkeypatch.setattr(silence, "_ANSWER_TIME", TIMEOUT)
    admin.execute("SELECT pg_advisory_lock(7)")
    answer = in_background(stack, small_pool, "SELECT 7 FROM pg_advisory_xact_lock(7)")()
    until(lambda: questions, "a question")
    admin.execute("SELECT pg_advisory_unlock(7)")
    assert answer.result(30) == 7


def test_a_long_statement_outlasts_an_unanswered_question_however_long_it_has_run(
    postgres_url, admin, stack, questions, monkeypatch
):
    monkeypatch.setattr(silence, "_UNANSWERED", 4)
    is_at_work = silence._Watched._is_at_work

    def unanswered_once(*arguments):
        if len(questions) == 4:
            raise silence.Silent("no reply")
        return is_at_work(*arguments)

    monkeypatch.setattr(silence._Watched, "_is_at_work", unanswered_once)
    admin.execute("SELECT pg_advisory_lock(7)")
    answer = in_background(stack, postgres_url, "SELECT 7 FROM pg_advisory_xact_lock(7)")()
    until(lambda: len(questions) > 4, "the unanswered question")
    admin.execute("SELECT pg_advisory_unlock(7)")
    assert answer.result(30) == 7


def test_a_pooler_that_never_has_room_is_given_up_in_the_end(small_pool, stack, monkeypatch):
    monkeypatch.setattr(silence, "_ANSWER_TIME", TIMEOUT)
    monkeypatch.setattr(silence, "_UNANSWERED", 2)
    begin = in_background(stack, small_pool, "SELECT 7")
    with psycopg.connect(small_pool) as other:
        other.execute("SELECT 1")
        with pytest.raises(exc.OperationalError, match="has been silent"):
            begin().result(30)


def test_a_statement_that_has_only_just_left_the_poolers_queue_is_not_cut(
    postgres, postgres_url, admin, stack, questions, monkeypatch
):
    url = stack.enter_context(PgBouncer(postgres.port, default_pool_size=2)).through(postgres_url)
    wf = stack.enter_context(closing(Workflows(database_url=url, pgbouncer=True)))
    connection = stack.enter_context(wf.runtime.database.engine().connect())
    admin.execute("SELECT pg_advisory_lock(7)")
    others = [stack.enter_context(closing(psycopg.connect(url))) for _ in range(2)]
    for other in others:
        other.execute("SELECT 1")
    is_at_work = silence._Watched._is_at_work

    def once_there_is_room(*arguments):
        while others:
            others.pop().commit()
        until(lambda: admin.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        return is_at_work(*arguments)

    monkeypatch.setattr(silence._Watched, "_is_at_work", once_there_is_room)
    wf.runtime.database.engine().dialect.loaded_dbapi.timeout = 0.6
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(connection.scalar, text("SELECT 7 FROM pg_advisory_xact_lock(7)"))
        until(lambda: questions, "a question")
        admin.execute("SELECT pg_advisory_unlock(7)")
        assert answer.result(30) == 7


def test_behind_a_pooler_a_silent_connection_is_given_up_too(postgres, postgres_url, stack):
    pooler = stack.enter_context(PgBouncer(postgres.port))
    relay = stack.enter_context(Relay(pooler.through(postgres_url)))
    wf = stack.enter_context(closing(Workflows(database_url=relay.url, pgbouncer=True)))
    with wf.runtime.database.open() as tx:
        relay.silence()
        with pytest.raises(exc.OperationalError, match="has been silent"):
            soon(tx.now)
        tx.connection.rollback()
    assert soon(wf.instances.count) == 0


def test_behind_a_pooler_an_effect_that_went_silent_frees_its_locks_and_is_repeated(
    postgres, postgres_url, stack, admin
):
    pooler = stack.enter_context(PgBouncer(postgres.port))
    relay = stack.enter_context(Relay(pooler.through(postgres_url)))
    wf = stack.enter_context(closing(Workflows(database_url=relay.url, pgbouncer=True)))
    admin.execute("CREATE TABLE receipts (n integer)")
    calls = []

    def write(session):
        calls.append(session.execute(text("INSERT INTO receipts VALUES (1)")))
        if len(calls) == 1:
            relay.silence()

    wf.step("t.pay", retry={"max_attempts": 1})(lambda ctx: ctx.once("pay", write))
    with Harness(wf) as harness:
        run = wf.start(publish(wf, "flow", chain(node("pay", "t.pay")))).id
        soon(harness.drain)
    assert wf.instances.get(run).status == "completed"
    assert (len(calls), admin.execute("SELECT n FROM receipts").fetchall()) == (2, [(1,)])


@pytest.mark.parametrize("room", [-1, 1], ids=["server with room", "too many clients"])
def test_a_wait_for_a_lock_is_not_cut(postgres_url, admin, stack, room):
    admin.execute(f"CREATE ROLE patient LOGIN CONNECTION LIMIT {room}")
    stack.callback(admin.execute, "DROP ROLE patient")
    url = make_url(postgres_url).set(username="patient").render_as_string()
    wf = stack.enter_context(closing(Workflows(database_url=url)))
    admin.execute("SELECT pg_advisory_lock(7)")
    with wf.runtime.database.engine().connect() as connection:
        unlock = threading.Timer(8 * TIMEOUT, admin.execute, ["SELECT pg_advisory_unlock(7)"])
        unlock.start()
        assert connection.scalar(text("SELECT 7 FROM pg_advisory_xact_lock(7)")) == 7
    unlock.join()
