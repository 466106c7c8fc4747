"""What a slot does with a claim: run its visits until something has to be committed."""

import logging
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from ..db.connect import DatabaseUnavailable
from ..engine.execute import failures, visit
from ..engine.execute.attempt import Attempt
from ..engine.execute.watched import WatchedAttempt
from ..engine.runtime import Runtime
from ..engine.state import commands as c
from ..engine.state import limits
from .claim import Claim, Move
from .policy import calls_handler, next_move

log = logging.getLogger("stepwell")

Alarm = Callable[[Claim, float], object]  # given the seconds that its step has; 0 calls it off


def advance(
    runtime: Runtime, claim: Claim, alarm: Alarm, *, must_yield: Callable[[], bool]
) -> None:
    runs_on, marked = runtime.settings.dispatch != "broker", claim.is_marked
    while claim.state.token:
        if obstacle := _obstacle(runtime, claim):
            claim.take(obstacle)
            return
        claim.move = (
            Move.RUN if marked else next_move(claim, runs_on=runs_on, must_yield=must_yield())
        )
        marked = False
        if claim.move is Move.RUN:
            _run(runtime, claim, alarm)
        elif claim.move is Move.ASK:
            _ask(runtime, claim)
        elif claim.move is Move.HAND_BACK:
            claim.take(c.Release())
        else:
            return


def _obstacle(runtime: Runtime, claim: Claim) -> c.Command | None:
    """What keeps the live visit from running at all. If nothing does, `claim.step` is its type."""
    state, origin = claim.state, claim.origin
    if state.paused:
        return c.Held()
    if origin.expires_at and origin.expires_at <= runtime.clock.now():
        return c.Deferred()
    step = runtime.catalogue.get(state.step_type)
    if step is None:
        lacking = f'step type "{state.step_type}"'
    elif origin.subject_type and origin.subject_type not in runtime.subjects.types:
        lacking = f'subject type "{origin.subject_type}"'
    elif (form := claim.program.graph.trigger.config.get("form")) and form not in runtime.forms:
        lacking = f'form "{form}"'  # which gives the input its types
    else:
        claim.step = step
        return None
    if state.stalled_since is None:
        log.warning("%s is put back, since this worker has no %s", state.id, lacking)
    return c.PutBack(f"the last worker to take it has no {lacking}")


def _run(runtime: Runtime, claim: Claim, alarm: Alarm) -> None:
    if claim.state.started_at is None:
        claim.take(c.Begin())
    claim.has_result |= calls_handler(claim)
    trace = None if claim.state.wait else claim.source.trace  # a wait check is no task
    attempt = WatchedAttempt(runtime, claim.program, claim.origin, claim.state, claim.outputs)
    if not (claim.step.is_async and calls_handler(claim)):  # the event loop cancels those
        alarm(claim, attempt.timeout)
    try:
        outcome = runtime.observer.visit(
            attempt, partial(visit.execute, attempt, claim.step), trace
        )
    finally:
        alarm(claim, 0)
        attempt.close()
    claim.take(outcome)


def _ask(runtime: Runtime, claim: Claim) -> None:
    wanted = limits.to_pass(claim.program, claim.state)
    assert wanted is not None
    attempt = Attempt(runtime, claim.program, claim.origin, claim.state, claim.outputs)
    # Noted whatever the answer, since a try whose reply was lost may have queued it.
    asked = replace(claim.state.permits or limits.NONE, **{wanted[0]: "asked"})
    claim.state = replace(claim.state, permits=asked)
    claim.stored = replace(claim.stored, permits=asked)
    try:
        answer = runtime.limiter.ask(attempt, *wanted)
    except DatabaseUnavailable as error:
        claim.take(c.PutBack(str(error)))
    except Exception as error:  # its key cannot be read
        claim.take(failures.from_exception(error, runtime.settings))
    else:
        claim.state.permits = answer or asked
        if answer is None or answer.held_by:
            claim.take(c.Deferred() if answer else c.Release())
