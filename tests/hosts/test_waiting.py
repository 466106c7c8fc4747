"""A caller cannot wait for what its own open transaction holds back, and is told so at once."""

import asyncio
from contextlib import closing

import pytest
from django.db import transaction
from sqlalchemy import NullPool, create_engine, make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from stepwell import StepwellError, Workflows
from stepwell.testing import Harness
from stepwell.workflows.db.connect import parse_url
from tests.engine.steering import PATIENCE, in_thread
from tests.support.graphs import chain, node, publish

WAIT = node("wait", "wait", {"event": "go"})
POSTGRES_ONLY = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def plain(database_url, monkeypatch):
    """Without Django, and with one instance that waits for `go`."""
    monkeypatch.setenv("STEPWELL_DATABASE_TIMEOUT", "0.2")
    with closing(Workflows(database_url=database_url)) as wf, Harness(wf) as harness:
        run = wf.start(publish(wf, "flow", chain(WAIT))).id
        harness.drain()
        yield wf, harness, run


@pytest.fixture
def engine(database_url):
    return create_engine(parse_url(database_url), poolclass=NullPool)


def test_a_wait_inside_atomic_for_its_own_start_or_signal_names_the_block(wf, harness):
    earlier = wf.start(publish(wf, "flow", chain(WAIT))).id
    harness.drain()
    with transaction.atomic():
        wf.signal(earlier, "go")
        with pytest.raises(StepwellError, match=r"open_transaction.*atomic\(\)"):
            wf.instances.wait(earlier, timeout=0.1)
    with transaction.atomic(), pytest.raises(StepwellError, match=r"open_transaction.*atomic\(\)"):
        wf.instances.wait(wf.start("flow").id, timeout=0.1)
    harness.drain()
    with transaction.atomic():
        wf.start("flow")
        assert wf.instances.wait(earlier).status == "completed"


@POSTGRES_ONLY
def test_a_block_that_has_written_nothing_of_stepwells_may_wait(wf, harness):
    run = wf.start(publish(wf, "flow", chain(WAIT))).id
    with transaction.atomic(), pytest.raises(StepwellError, match="wait_timeout"):
        wf.instances.wait(run, timeout=0)


@pytest.mark.parametrize("kind", ["session", "connection"])
def test_a_wait_before_a_sessions_commit_names_the_session(plain, engine, kind):
    wf, harness, earlier = plain
    with Session(engine) if kind == "session" else engine.connect() as session:
        new = wf.start("flow", session=session).id
        wf.signal(earlier, "go", session=session)
        for run in (new, earlier):
            with pytest.raises(StepwellError, match="open_transaction.*session="):
                wf.instances.wait(run, timeout=0.1)
        with pytest.raises(StepwellError, match="wait_timeout"):  # another thread may
            in_thread(lambda: wf.instances.wait(earlier, timeout=0)).result(PATIENCE)
        session.commit()
        with pytest.raises(StepwellError, match="wait_timeout"):
            wf.instances.wait(new, timeout=0)
    harness.drain()
    assert wf.instances.wait(earlier).status == "completed"


@POSTGRES_ONLY
def test_a_connection_that_commits_each_statement_is_no_open_transaction(plain, engine):
    wf = plain[0]
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        run = wf.start("flow", session=connection).id
        with pytest.raises(StepwellError, match="wait_timeout"):
            wf.instances.wait(run, timeout=0)


def test_an_async_wait_before_the_commit_names_the_session(plain, database_url):
    wf, url = plain[0], make_url(database_url)
    driver = "postgresql+asyncpg" if url.host else "sqlite+aiosqlite"

    async def main():
        engine = create_async_engine(url.set(drivername=driver), poolclass=NullPool)
        async with AsyncSession(engine) as session, session.begin():
            run = await wf.aio.start("flow", session=session)
            with pytest.raises(StepwellError, match="open_transaction.*session="):
                await wf.aio.instances.wait(run.id, timeout=0.1)
        with pytest.raises(StepwellError, match="wait_timeout"):
            await wf.aio.instances.wait(run.id, timeout=0)

    asyncio.run(main())


def test_a_wait_inside_once_for_its_own_start_fails_the_step_and_names_once(plain):
    wf, harness, _ = plain

    @wf.step("t.both")
    def both(ctx):
        ctx.once("both", lambda _: wf.instances.wait(wf.start("flow").id, timeout=0.1).id)

    run = wf.start(publish(wf, "outer", chain(node("both", "t.both")))).id
    harness.drain()
    failure = wf.instances.get(run).failure
    assert (failure.code, "inside once()" in failure.message) == ("open_transaction", True)


@POSTGRES_ONLY
def test_a_call_does_not_wait_for_ever_for_the_callers_own_lock(plain, engine):
    wf, _, run = plain
    session = Session(engine)

    def forget_the_session():
        wf.instances.pause(run, session=session)
        wf.instances.cancel(run)

    with session, pytest.raises(StepwellError, match="open_transaction.*pass that session"):
        in_thread(forget_the_session).result(PATIENCE)
