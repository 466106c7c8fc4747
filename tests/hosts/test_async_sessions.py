"""`wf.aio` with objects as async applications have them."""

import asyncio
from contextlib import closing

import pytest
from sqlalchemy import ForeignKey, make_url
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from stepwell import Field, StepwellError, Workflows
from stepwell.testing import Harness
from tests.support.graphs import chain, node, publish


class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)


class Club(Base):
    __tablename__ = "clubs"
    plan: Mapped[str] = mapped_column(default="pro")


class Member(Base):
    __tablename__ = "members"
    club_id: Mapped[int] = mapped_column(ForeignKey("clubs.id"))
    club: Mapped[Club] = relationship(lazy="raise")


IS_PRO = {"field": "subject.plan", "op": "equals", "value": "pro"}


def test_expired_detached_and_pending_subjects_with_relations_that_never_load(postgres_url):
    url = make_url(postgres_url).set(drivername="postgresql+asyncpg")

    async def main():
        engine = create_async_engine(url)
        sessions = async_sessionmaker(engine)
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)
        async with sessions() as session:
            session.add(member := Member(club=Club()))
            with pytest.raises(StepwellError, match="subject_missing.*session="):
                await wf.aio.start("flow", member)
            await session.commit()
            await wf.aio.start("flow", member)
            async with session.begin():
                await wf.aio.start("flow", member, session=session)
                async with session.begin_nested() as savepoint:
                    await wf.aio.start("flow", member, session=session)
                    await savepoint.rollback()
        async with sessions.begin() as session:
            await wf.aio.start("flow", member, session=session)
        await engine.dispose()
        return await wf.aio.instances.list(subject=member)

    with closing(Workflows(database_url=url)) as wf, Harness(wf) as harness:
        wf.subject("member", Member, {"plan": Field("string", path="club.plan")}, owner="club_id")
        wait = node("wait", "wait", {"condition": IS_PRO})
        publish(
            wf, "flow", chain(wait, trigger={"trigger": "manual", "condition": IS_PRO}), "member"
        )
        assert [each.owner for each in asyncio.run(main())] == ["1"] * 3
        harness.drain()
        assert wf.instances.count(status="completed") == 3
