"""What people do to a round. Each call refuses before it writes anything."""

from collections.abc import Iterable

from ...language.errors import StepwellError
from ...language.jsondata import shown
from .ballot import Seat, Stage, Verdict
from .rounds import Round

MAX_COMMENT = 2000


def seat_of(round: Round, user: str, stage_number: int | None = None) -> Seat:
    """The seat from which the user may decide now, or the refusal that says why there is none."""
    round.require_pending()
    ballot, approval = round.ballot, f"approval {round.row.id}"
    if stage_number not in (None, ballot.current + 1):
        if stage_number and stage_number <= ballot.current:
            message = f"stage {stage_number} of {approval} was already decided"
            raise StepwellError("already_decided", message)
        message = f"stage {shown(stage_number)} of {approval} is not open"
        raise StepwellError("not_an_approver", message)
    if seat := round.roster.seat(ballot, user):
        return seat
    if (held := ballot.stage.seat(user)) and held.vote:
        raise StepwellError("already_decided", f"{shown(user)} has already {held.vote} {approval}")
    if not held and any(stage.seat(user) for stage in ballot.stages[: ballot.current]):
        message = f"the stage of {approval} that asked {shown(user)} was already decided"
        raise StepwellError("already_decided", message)
    raise StepwellError("not_an_approver", f"{shown(user)} may not decide {approval} now")


def decide(
    round: Round, user: str, vote: Verdict, comment: str | None, stage_number: int | None
) -> None:
    seat = seat_of(round, user, stage_number)
    _keep(round.ballot.stage, seat)
    seat.vote = vote
    round.note(vote, user, comment)
    round.count()


def delegate(
    round: Round, user: str, to: str, comment: str | None, stage_number: int | None
) -> None:
    """The seat changes hands with its weight, so the stage needs as many people as before."""
    seat, ballot, stage = seat_of(round, user, stage_number), round.ballot, round.ballot.stage
    _require_allowed(round, [to], "invalid_delegate")
    if stage.seat(to) or to in stage.spoken_for or round.roster.seat(ballot, to):
        message = f"{shown(to)} already has a say in this stage, and nobody counts twice"
        raise StepwellError("invalid_delegate", message)
    _keep(stage, seat)
    seat.first = seat.first or user
    seat.user, seat.by_role = to, bool(seat.role) and to == seat.first
    stage.delegators = [each for each in stage.delegators if each != to] + [user]
    round.note("delegated", user, comment, [to])
    round.save()
    round.tell([seat], user, comment)


def reassign(round: Round, to: list[str], by: str | None, comment: str | None) -> None:
    """Unlike the graph's own escalation, this never lowers what the stage needs."""
    round.require_pending()
    stage = round.ballot.stage
    _require_allowed(round, to, "invalid_approver")
    seats = round.roster.seats(round.ballot, stage, to)
    reach = sum(seat.weight for seat in (*seats, *(s for s in stage.seats if s.vote == "approved")))
    if not seats or reach < stage.needed:
        raise StepwellError(
            "too_few_approvers",
            f"approval {round.row.id} needs approvals that weigh {stage.needed};"
            f" with {len(seats)} undecided in `to` it could get {reach}",
        )
    replace_undecided(stage, seats, [])
    round.note("reassigned", by, comment, [seat.user for seat in seats])
    round.ballot.short_since = None
    round.save()
    round.tell(seats, by, comment)


def cancel(round: Round, by: str | None, comment: str | None) -> None:
    round.require_pending()
    round.note("cancelled", by, comment)
    round.close("cancelled")
    round.wake()


def replace_undecided(stage: Stage, seats: list[Seat], roles: list[str]) -> None:
    stage.seats = [seat for seat in stage.seats if seat.vote] + seats
    stage.roles, stage.delegators = roles, sorted(stage.spoken_for)


def _keep(stage: Stage, seat: Seat) -> None:
    """A role's new member has no stored seat until they act."""
    if stage.seat(seat.user) is None:
        stage.seats.append(seat)


def _require_allowed(round: Round, users: Iterable[str], code: str) -> None:
    for user in users:
        if not round.roster.allows(round.ballot, user):
            why = "is excluded from this approval" if round.roster.user(user) else "is not active"
            raise StepwellError(code, f"{shown(user)} {why}")
