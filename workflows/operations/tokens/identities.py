"""Who is calling, and the host's own way of telling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...engine.runtime import Runtime
from ...language.arguments import identifier, optional
from .roles import Role


@dataclass(init=False)
class Identity:
    """`owner` has no default, as None gives access to every owner's data."""

    user: str
    owner: str | None
    role: Role
    name: str | None  # shown in the console in place of the id

    def __init__(self, user: object, *, owner: object, role: str, name: str | None = None) -> None:
        self.user = identifier(user, "user")
        self.owner = optional(owner, "owner") or None
        self.role = Role.of(role)
        self.name = str(name) if name else None


class HostUsers:
    def __init__(self, runtime: Runtime) -> None:
        self.identify: Callable[[Any], Any] | None = None
