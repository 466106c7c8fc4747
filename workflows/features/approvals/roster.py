"""Who may sit in a stage, by what the application says now."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ..people.directory import Directory, User
from .ballot import Ballot, Seat, Stage

MAX_SEATS = 1000
MAX_WEIGHT = 1_000_000_000


class Hooks:
    """What the application has registered for approvals."""

    def __init__(self, runtime: Runtime) -> None:
        self.weigh: Callable[[str, str | None], object] | None = None
        self.roles_of: Callable[[str], Iterable[tuple[str, Any]] | None] | None = None


class Roster:
    """One owner's people. It remembers the application's answers, so it serves one call only."""

    def __init__(self, runtime: Runtime, owner: str) -> None:
        self._owner = owner
        self._directory, self._hooks = runtime.feature(Directory), runtime.feature(Hooks)
        self._users: dict[str, User | None] = {}
        self._members: dict[str, Mapping[str, None] | None] = {}

    def user(self, user: str) -> User | None:
        if user not in self._users:
            self._users[user] = self._directory.user(user, self._owner)
        return self._users[user]

    def members(self, role: str) -> Mapping[str, None]:
        return self._role(role) or {}

    def knows(self, role: str) -> bool:
        return self._role(role) is not None

    def _role(self, role: str) -> Mapping[str, None] | None:
        if role not in self._members:
            found = self._directory.role(role, self._owner)
            self._members[role] = None if found is None else dict.fromkeys(found)
        return self._members[role]

    def allows(self, ballot: Ballot, user: str) -> bool:
        """Whether the user is an active member whom the round does not exclude."""
        return not (
            user in ballot.excluded
            or any(user in self.members(role) for role in ballot.excluded_roles)
            or self.user(user) is None
        )

    def seat(self, ballot: Ballot, user: str) -> Seat | None:
        """The seat in the open stage from which the user could vote now."""
        return self._usable(ballot, user, ballot.stage.seat(user))

    def undecided(self, ballot: Ballot) -> list[Seat]:
        """`seat` for everyone who has one."""
        held = {seat.user: seat for seat in ballot.stage.seats}
        members = (user for role in ballot.stage.roles for user in self.members(role))
        users = dict.fromkeys([*held, *members])
        return [seat for user in users if (seat := self._usable(ballot, user, held.get(user)))]

    def _usable(self, ballot: Ballot, user: str, seat: Seat | None) -> Seat | None:
        stage = ballot.stage
        if seat and (seat.vote or not seat.by_role):
            return seat if not seat.vote and self.allows(ballot, user) else None
        role = next((role for role in stage.roles if user in self.members(role)), None)
        if role is None or user in stage.delegators or not self.allows(ballot, user):
            return None
        return seat or Seat(user, self._weight(stage, user), role, by_role=True, joined=True)

    def seats(
        self, ballot: Ballot, stage: Stage, users: Iterable[str], roles: Iterable[str] = ()
    ) -> list[Seat]:
        """New seats for the named users and the roles' members, but for those who have voted."""
        wanted = dict.fromkeys(users, "")
        for role in roles:
            wanted |= {user: role for user in self.members(role) if user not in wanted}
        if len(wanted) > MAX_SEATS:
            message = f"a stage would ask {len(wanted)} people; the limit is {MAX_SEATS}"
            raise StepwellError(f"too_many_{ballot.kind.people}", message)
        voters = stage.spoken_for
        return [
            Seat(user, self._weight(stage, user), role, by_role=bool(role))
            for user, role in wanted.items()
            if user not in voters and self.allows(ballot, user)
        ]

    def _weight(self, stage: Stage, user: str) -> int:
        if stage.rule != "weighted" or self._hooks.weigh is None:
            return 1
        weight = self._hooks.weigh(user, self._owner or None)
        if weight is None:
            return 1
        if type(weight) is not int or not 1 <= weight <= MAX_WEIGHT:
            raise StepwellError(
                "invalid_approval_weight",
                f"@wf.approval_weight must give None or an integer from 1 to {MAX_WEIGHT},"
                f" not {shown(weight)} for the user {shown(user)}",
            )
        return weight
