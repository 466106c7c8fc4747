"""Whether a claimed visit runs here and now. No I/O and no clock."""

from ..engine.execute.visit import needs_subject
from ..engine.state import limits
from .claim import Claim, Move


def calls_handler(claim: Claim) -> bool:
    """A step without side effects, or a wait check, is harmless to repeat."""
    return not claim.step.pure and claim.state.wait is None


def next_move(claim: Claim, *, runs_on: bool, must_yield: bool) -> Move:
    """`must_yield` says that the claim has had its time slice while other work may be waiting."""
    state, node, handler = claim.state, claim.node, calls_handler(claim)
    if state.steps != claim.first_step and (not runs_on or (must_yield and node.type != "end")):
        return Move.HAND_BACK
    if handler and claim.source.queue not in (None, claim.program.queue(node)):
        return Move.HAND_BACK
    if limits.to_pass(claim.program, state):
        return Move.COMMIT if claim.pending else Move.ASK
    # A visit that was unmarked when a process died may be what killed it.
    if handler or state.alone:
        return Move.MARK
    # A wait looks for earlier events only once its subscription has committed.
    if claim.has_begun_to_wait:
        return Move.COMMIT
    # Loading a subject runs the host's code, which must not put a handler's result at risk.
    if claim.has_result and claim.origin.subject_type and needs_subject(node):
        return Move.COMMIT
    return Move.RUN
