"""`wf.aio`: every call again, awaitable."""

import asyncio
from collections.abc import Callable
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session

from stepwell.workflows.engine.runtime import Runtime


class Awaitables:
    """A call with an async `session` runs in that session's transaction; any other in a thread."""

    def __init__(self, target: Any, runtime: Runtime | None = None) -> None:
        self._target = target
        self._runtime: Runtime = runtime or target.runtime

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        if name == "for_owner":
            return lambda owner: Awaitables(member(owner))
        runtime = self._runtime
        return _awaitable(runtime, member) if callable(member) else Awaitables(member, runtime)


def _awaitable(runtime: Runtime, call: Callable[..., Any]) -> Callable[..., Any]:
    async def run(*args: Any, **kwargs: Any) -> Any:
        session = kwargs.get("session")
        if isinstance(session, async_scoped_session):
            session = session()
        if isinstance(session, AsyncSession | AsyncConnection):
            return await session.run_sync(lambda own: call(*args, **kwargs | {"session": own}))
        return await asyncio.to_thread(runtime.database.in_thread, call, *args, **kwargs)

    return run
