"""Who sits in each stage of a round, and what they have said. It is stored as JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from .kinds import APPROVAL, KINDS, Kind

Rule = Literal["any", "unanimous", "quorum", "weighted"]
Verdict = Literal["approved", "rejected"]


class Seat(Struct, omit_defaults=True):
    """One person's say in one stage. Nobody holds two."""

    user: str
    weight: int = 1
    role: str = ""  # the role that it stands for; "" if the user was named
    by_role: bool = False  # held only while the user is in one of the stage's roles
    joined: bool = False  # added for someone who came into a role later
    first: str = ""  # whose say it is, once it has been delegated
    vote: Verdict | None = None


class Stage(Struct, omit_defaults=True):
    name: str | None = None
    rule: Rule = "any"
    quorum: int | None = None
    required: int | None = None
    seats: list[Seat] = []
    roles: list[str] = []
    needed: int = 1  # the approving weight, fixed when the seats are given out
    delegators: list[str] = []  # they gave their seats away, and get no other through a role
    verdict: Verdict | None = None

    @property
    def needs_everyone(self) -> bool:
        return self.rule == "unanimous" and self.required is None

    @property
    def spoken_for(self) -> set[str]:
        """Those who have voted, themselves or through a delegate."""
        return {
            user for seat in self.seats if seat.vote for user in (seat.user, seat.first) if user
        }

    def seat(self, user: str) -> Seat | None:
        return next((seat for seat in self.seats if seat.user == user), None)


class Ballot(Struct, omit_defaults=True):
    stages: list[Stage]
    current: int = 0
    continue_on_rejection: bool = False
    excluded: list[str] = []
    excluded_roles: list[str] = []
    opened_with: list[str] = []  # the registrations without which no process may change it
    short_since: datetime | None = None  # since when too few approvers have been left
    kind_name: str = APPROVAL.name
    step: int | None = None  # how many visits its instance had made, this one included

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def stage(self) -> Stage:
        return self.stages[self.current]
