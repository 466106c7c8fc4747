"""Forms as the application sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...db.transaction import Transaction
from ..approvals.rounds import Round
from ..approvals.views import Asked, about
from . import queries


@dataclass(frozen=True, slots=True)
class Form(Asked):
    name: str | None  # of a registered form
    schema: dict[str, Any]
    values: dict[str, Any]  # to fill the fields with at first
    assignees: list[str]  # those who were asked; a role's later members may submit too
    data: dict[str, Any] | None
    user: str | None
    submitted_at: datetime | None


def described(tx: Transaction, rounds: Sequence[Round]) -> list[Form]:
    stored = queries.listed(tx, [round.row.id for round in rounds])
    return [_form(round, stored[round.row.id]) for round in rounds if round.row.id in stored]


def _form(round: Round, stored: queries.StoredForm) -> Form:
    return Form(
        **about(round),
        name=stored.name,
        schema=stored.schema,
        values=stored.prefilled,
        assignees=[seat.user for seat in round.ballot.stage.seats],
        data=stored.data,
        user=stored.user_id,
        submitted_at=stored.submitted_at,
    )
