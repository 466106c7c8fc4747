"""Counting votes: no I/O, and no clock."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from .ballot import Ballot, Seat, Stage, Verdict


def threshold(stage: Stage) -> int:
    """The approving weight that the stage's rule asks of its seats."""
    heads, weight = len(stage.seats), sum(seat.weight for seat in stage.seats)
    required = min(stage.required or heads, heads)
    if stage.rule == "any":
        return 1
    if stage.rule == "unanimous":
        return required
    return min(stage.quorum or required, weight)


def tally(stage: Stage, undecided: Sequence[Seat]) -> Verdict | Literal["open", "short"]:
    """`undecided` holds the seats of all who could vote now, a role's new members included.

    "short" means that they are too few to approve, although nobody has rejected.
    """
    approving = [seat for seat in stage.seats if seat.vote == "approved"]
    opposed = any(seat.vote == "rejected" for seat in stage.seats)
    if opposed and stage.rule == "unanimous":
        return "rejected"
    awaited = stage.needs_everyone and any(not seat.joined for seat in undecided)
    if _suffice(stage, approving) and not awaited:
        return "approved"
    if _suffice(stage, [*approving, *undecided]):
        return "open"
    return "rejected" if opposed else "short"


def _suffice(stage: Stage, seats: Sequence[Seat]) -> bool:
    if stage.needs_everyone:  # a new member stands in only for a leaver of the same role
        wanted = Counter(seat.role for seat in stage.seats if not seat.joined)
        if not wanted <= Counter(seat.role for seat in seats):
            return False
    return sum(seat.weight for seat in seats) >= stage.needed


def outcome(ballot: Ballot) -> Verdict | None:
    """The round's verdict from those of its stages; None while a stage has yet to run."""
    verdicts = [stage.verdict for stage in ballot.stages]
    if "rejected" in verdicts and not ballot.continue_on_rejection:
        return "rejected"
    if None in verdicts:
        return None
    return "approved" if "approved" in verdicts else "rejected"
