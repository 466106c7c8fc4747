"""Approvals as the application sees them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...db.transaction import Transaction
from . import queries
from .rounds import Round


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    user: str | None  # None for the engine
    action: str
    comment: str | None
    at: datetime
    stage_number: int
    to: list[str]  # of a delegation or a reassignment


@dataclass(frozen=True, slots=True)
class Asked:
    """What approvals and forms have in common."""

    id: str
    instance_id: str
    definition: str
    title: str  # the definition's name, unless a form has its own
    node: str
    owner: str | None
    subject: tuple[str, str] | None
    status: str
    created_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True, slots=True)
class Approval(Asked):
    stage: str | None  # the name of the open stage, or of the last that was open
    stage_number: int  # from 1
    stage_count: int
    rule: str
    needed: int  # approvals, or under the rule "weighted" their weight
    approvers: list[str]  # those whom the stage has asked and who have not decided
    history: list[HistoryEntry]


def described(tx: Transaction, rounds: Sequence[Round]) -> list[Approval]:
    histories = defaultdict(list)
    for row in queries.histories(tx, [round.row.id for round in rounds]):
        histories[row.approval_id].append(
            HistoryEntry(
                row.user_id, row.action, row.comment, row.at, row.stage_number, row.recipients
            )
        )
    return [_approval(round, histories[round.row.id]) for round in rounds]


def about(round: Round) -> dict[str, Any]:
    """The fields of `Asked`."""
    row = round.row
    return {
        "id": row.id,
        "instance_id": row.instance_id,
        "definition": row.definition,
        "title": row.title,
        "node": row.node,
        "owner": row.owner or None,
        "subject": (row.subject_type, row.subject_id) if row.subject_type else None,
        "status": round.status,
        "created_at": row.created_at,
        "expires_at": row.expires_at,
    }


def _approval(round: Round, history: list[HistoryEntry]) -> Approval:
    ballot, stage = round.ballot, round.ballot.stage
    return Approval(
        **about(round),
        stage=stage.name,
        stage_number=ballot.current + 1,
        stage_count=len(ballot.stages),
        rule=stage.rule,
        needed=stage.needed,
        approvers=[seat.user for seat in stage.seats if not seat.vote],
        history=history,
    )
