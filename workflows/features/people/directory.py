"""The host's users and roles, and the parties that graphs address."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import UUID

from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...language.errors import StepwellError


@dataclass(frozen=True, slots=True)
class User:
    """What the directory says of a user. `member` is about the owner that it was asked for."""

    name: str | None = None
    address: str | None = None
    active: bool = True
    member: bool = True
    id: str = ""  # filled in by stepwell

    def may_act_for(self, owner: str) -> bool:
        return bool(self.active and (self.member or not owner))


class Directory:
    """Asks the host every time, so a leaver is out and a new member in at once."""

    def __init__(self, runtime: Runtime) -> None:
        self.find_user: Callable[[str, str | None], User | Mapping[str, Any] | None] | None = None
        self.find_members: Callable[[str, str | None], Iterable[object] | None] | None = None
        self._runtime = runtime

    def user(self, user_id: str, owner: str) -> User | None:
        """The user, if they are active and a member. With no directory, ids are taken as given."""
        if self.find_user is None:
            return User(id=user_id)
        user = self.entry(user_id, owner)
        return replace(user, id=user_id) if user and user.may_act_for(owner) else None

    def entry(self, user_id: str, owner: str) -> User | None:
        """What the directory says, of a leaver too. None for an unknown id, or no directory."""
        if self.find_user is None:
            return None
        with self._runtime.database.explaining(host_code=True):
            found = self.find_user(user_id, owner or None)
        return User(**found) if isinstance(found, Mapping) else found

    def members(self, role: str, owner: str) -> list[str]:
        """The ids that the host gives for a role, whether or not they may act."""
        return self.role(role, owner) or []

    def role(self, role: str, owner: str) -> list[str] | None:
        """As `members`, but None for a role that the host does not know."""
        if (found := self._ask(role, owner)) is None:
            return None
        members = []
        for each in found or ():
            if isinstance(each, bool) or not isinstance(each, str | int | UUID | None):
                raise TypeError(f'@wf.roles must give ids for "{role}", not {type(each).__name__}')
            members += [] if each is None else [str(each)]
        return members

    def _ask(self, role: str, owner: str) -> Iterable[object] | None:
        if self.find_members is None:
            raise StepwellError("roles_unavailable", f'no @wf.roles resolves the role "{role}"')
        found = self.find_members(role, owner or None)
        if isinstance(found, str):
            raise TypeError(f'@wf.roles must give a list of ids for "{role}", not one string')
        return found

    def ids(
        self,
        attempt: Attempt,
        parties: Iterable[Mapping[str, Any]],
        members: Callable[[str], Iterable[str]] | None = None,
    ) -> list[str]:
        """Whom the parties name, in order and each once, leavers included.

        `members` is for a caller that remembers the host's answers.
        """
        members = members or partial(self.members, owner=attempt.origin.owner)
        found: list[object] = []
        for party in parties:
            match party["kind"]:
                case "user":
                    found.append(party.get("id"))
                case "field":
                    found.append(attempt.scope().read(party["field"]))
                case "role":
                    found += members(party["role"])
                case _:
                    found.append(attempt.origin.starter)
        return list(dict.fromkeys(str(each) for each in found if each is not None))

    def resolve(self, attempt: Attempt, parties: Iterable[Mapping[str, Any]]) -> list[User]:
        """Those of `ids` who are active members of the instance's owner."""
        users = (self.user(each, attempt.origin.owner) for each in self.ids(attempt, parties))
        return [user for user in users if user]
