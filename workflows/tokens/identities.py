"""Who is calling, and the host's own way of telling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..engine.arguments import identifier, optional
from ..engine.runtime import Runtime
from .roles import Role


@dataclass(init=False)
class Identity:
    """`owner` has no default, as None gives access to every owner's data."""

    user: str
    owner: str | None
    role: Role

    def __init__(self, user: object, *, owner: object, role: str) -> None:
        self.user = identifier(user, "user")
        self.owner = optional(owner, "owner") or None
        self.role = Role(role)


class HostUsers:
    def __init__(self, runtime: Runtime) -> None:
        self.identify: Callable[[Any], Any] | None = None
