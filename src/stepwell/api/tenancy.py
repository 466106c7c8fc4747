"""Whose calls these are."""

from collections.abc import Callable
from typing import Any, TypeVar

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.language.arguments import optional
from stepwell.workflows.language.errors import StepwellError

F = TypeVar("F", bound=Callable[..., Any])


class Scoped:
    """A part of the interface, for the whole application or, with `tenant`, for one owner."""

    def __init__(self, runtime: Runtime, tenant: str | None) -> None:
        self.runtime = runtime
        self._tenant = tenant

    def _owner(self, given: object) -> str:
        """The owner that a call is for; "" for none."""
        owner = optional(given, "owner")
        if self._tenant and owner not in ("", self._tenant):
            raise StepwellError(
                "owner_mismatch", f'this interface is for the owner "{self._tenant}", not "{owner}"'
            )
        return self._tenant or owner
