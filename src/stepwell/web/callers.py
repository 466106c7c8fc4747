"""Who is calling. Every route under /api takes `Viewer`, `Approver`, `Author` or `Operator`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.tokens.roles import Role

from .access.credentials import identify

if TYPE_CHECKING:
    from stepwell.api.interface import Interface
    from stepwell.api.workflows import Workflows

__all__ = ["Approver", "Author", "Caller", "Operator", "Role", "Viewer"]


@dataclass(frozen=True)
class Caller:
    user: str
    owner: str | None  # None for the whole application
    role: Role
    wf: "Interface"

    def require(self, least: Role) -> None:
        if self.role < least:
            message = f"this needs the role {least}, and yours is {self.role}"
            raise StepwellError("role_too_low", message, {"needs": least, "role": self.role})

    def require_app_wide(self) -> None:
        """For what shows or changes every owner's data."""
        if self.owner is not None:
            raise StepwellError("app_wide_only", "this covers all owners, and you may see one")

    def require_subject(self, subject: tuple[str, object] | None) -> None:
        """An owner's caller may not choose among the application's own records."""
        if subject:
            self.wf.runtime.subjects.refuse_if_private(subject[0], self.owner)


# Only for the OpenAPI document.
_BEARER = Depends(HTTPBearer(auto_error=False, scheme_name="token"))


def _at_least(least: Role) -> Callable[..., Awaitable[Caller]]:
    async def caller(request: Request, _: Annotated[object, _BEARER]) -> Caller:
        wf: Workflows = request.app.state.wf
        who = await identify(wf, request)
        found = Caller(who.user, who.owner, who.role, wf.for_owner(who.owner) if who.owner else wf)
        found.require(least)
        return found

    return caller


Viewer = Annotated[Caller, Depends(_at_least(Role.viewer))]
Approver = Annotated[Caller, Depends(_at_least(Role.approver))]
Author = Annotated[Caller, Depends(_at_least(Role.author))]
Operator = Annotated[Caller, Depends(_at_least(Role.operator))]
