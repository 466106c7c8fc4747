"""Whether an instance's actor may cause a side effect, asked afresh before each one."""

from collections.abc import Callable

from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...steps.context import StepContext
from .directory import Directory


class Authority:
    def __init__(self, runtime: Runtime) -> None:
        self.authorizer: Callable[[str | None, str, StepContext], object] | None = None
        self._directory = runtime.feature(Directory)

    def guard(self, attempt: Attempt, ability: str, ctx: StepContext) -> None:
        actor = ctx.actor
        acts_for_user = attempt.program.graph.actor == "on_behalf_of"
        if acts_for_user and not self._directory.user(actor, attempt.origin.owner):
            raise StepwellError(
                "actor_missing", f'the instance acts for "{actor}", who is no active member now'
            )
        # Only True allows, so that an `async def` or a forgotten `return` cannot.
        if self.authorizer and self.authorizer(actor, ability, ctx) is not True:
            who = f'"{actor}"' if actor else "the system"
            raise StepwellError("authorization_denied", f"{who} may not use {ability} here")


def install(runtime: Runtime) -> None:
    directory = runtime.feature(Directory)
    runtime.guards.append(runtime.feature(Authority).guard)
    runtime.knows_user = lambda user, owner: directory.user(user, owner) is not None
    runtime.names["role"] = lambda _open, _owner: None if directory.find_members is None else ()
