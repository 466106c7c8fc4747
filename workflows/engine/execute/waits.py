"""Entering a wait, and finding out whether it is over.

Whatever wakes a waiting instance only makes it due. The worker that claims it then reads the
facts here, so an event, a timeout and an escalation that coincide are settled in one place.
"""

import logging
from datetime import datetime
from functools import partial
from itertools import takewhile

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...language.conditions import holds
from ...language.correlation import payload_correlation, wait_correlations
from ...language.errors import StepwellError
from ...steps.results import Fail, Signal, Wait
from ...store import event_keys, events, instances
from ...store.rows import ANY_SUBJECT, Escalation, Failure, Subscription, Waiting, subject_key
from ..state import commands as c
from . import effects, failures
from .attempt import Attempt

log = logging.getLogger("stepwell")

# An instance ahead in the queue may run a version that does not announce its end.
_TURN_POLL = "PT1M"
_PAGE = 200


def waiting_for(attempt: Attempt, wait: Wait) -> Waiting:
    origin = attempt.origin
    subject = subject_key(origin.subject_type, origin.subject_id)
    subscription = None
    if wait.event:
        keys = wait_correlations(wait.where, attempt.scope()) if wait.where else None
        about = (wait.event, origin.owner, ANY_SUBJECT if wait.match == "any" else subject)
        if keys and len(keys) == 1:
            subscription = Subscription(*about, *keys[0])
        else:
            subscription = Subscription(*about, any_of=None if keys is None else tuple(keys))
    elif wait.child or wait.watch:
        subscription = Subscription(c.CHILD_ENDED, "", attempt.state.id)
    elif wait.turn:
        subscription = Subscription(c.TURN_ENDED, "", subject)
    elif wait.condition and subject:
        subscription = Subscription(c.SUBJECT_CHANGED, "", subject)
    return Waiting(
        subscription,
        event=wait.event,
        where=wait.where,
        others=tuple(waiting_for(attempt, each) for each in wait.others),
        condition=wait.condition,
        child=wait.child,
        watch=wait.watch,
        turn=wait.turn,
        poll=wait.poll if wait.condition else _TURN_POLL if wait.turn else None,
        until=wait.until,
        timeout_at=wait.timeout_at,
    )


def check(attempt: Attempt, wait: Waiting) -> c.Outcome:
    now = attempt.runtime.clock.now()  # before the check, so that no event from before it is missed
    limit = min(filter(None, (wait.until, wait.timeout_at)), default=None)
    declined: list[str] = []
    fired = None
    if wait.condition:
        met = holds(wait.condition, attempt.scope())
        fired = c.Fired(Signal("condition"), chain=0) if met else None
    elif wait.event:
        fired = _oldest_event(attempt, wait, limit, declined)
        if fired and wait.others:  # an older one may have come for a name that was checked first
            fired = _oldest_event(attempt, wait, limit, declined)
    elif wait.watch:
        signal = attempt.runtime.watchers[wait.watch](attempt)
        fired = c.Fired(signal) if signal else None
    elif wait.subscription:
        with attempt.runtime.database.open() as tx:
            fired = _child(tx, wait.child) if wait.child else _turn(attempt, tx, wait)
    if fired:
        return fired
    if limit and limit <= now:
        return c.Fired(Signal("timer" if limit == wait.until else "timeout"), at=limit, chain=0)
    escalation = attempt.state.escalation
    if escalation and escalation.due_at and escalation.due_at <= now:
        if attempt.subject is None:
            attempt.load_subject()
        escalated = _escalate(attempt, escalation)
        if failure := escalated.failed and escalated.failed.failure:
            place = f"Escalation {escalation.level} of {attempt.state.id} at {attempt.node.id}"
            log.warning("%s failed: %s: %s", place, failure.code, failure.message)
        return escalated
    return c.StillWaiting(declined, first_escalation(attempt))


def _oldest_event(
    attempt: Attempt, wait: Waiting, limit: datetime | None, declined: list[str]
) -> c.Fired | None:
    found = (_event(attempt, each, wait.probed, limit, declined) for each in wait.alternatives)
    return min(filter(None, found), key=lambda each: (each.at, each.event_id), default=None)


def _event(
    attempt: Attempt, wait: Waiting, probed: bool, limit: datetime | None, declined: list[str]
) -> c.Fired | None:
    assert wait.subscription is not None
    state, scope, database = attempt.state, attempt.scope(), attempt.runtime.database
    wanted, started = wait.subscription, attempt.origin.created_at
    with database.open() as tx:
        found, offered = events.candidates(
            tx,
            state.id,
            wanted,
            started=started,
            cursor=state.mark,
            probed=probed,
            by_key=None
            if wanted.keys is None
            else partial(_by_key, tx, wanted, started, state.mark),
        )
    if limit:
        latest = database.clock.stamp(limit)
        found = [event for event in found if event.created_at <= latest]
    size = _PAGE if wait.where else 1
    for page in (found[start : start + size] for start in range(0, len(found), size)):
        with database.open() as tx:
            payloads = events.payloads(tx, [event.id for event in page])
        for event in (each for each in page if each.id in payloads):  # unless erased meanwhile
            payload = payloads[event.id]
            if wait.where is None or holds(wait.where, scope.with_event(payload)):
                signal = Signal("event", wait.event, payload)
                return c.Fired(signal, event.created_at, event.id, event.chain)
            if event.id in offered and event.target_id is None:  # a signal is kept for a later wait
                declined.append(event.id)
    return None


def _by_key(
    tx: Transaction, wanted: Subscription, started: datetime, cursor: datetime
) -> list[str]:
    """The events since `cursor` with one of the wait's keys. No later wait rereads the others."""
    gaps, found = [], []
    for path in sorted({path for path, _ in wanted.keys or ()}):
        gap = event_keys.gap(tx, wanted, path, started, cursor)
        theirs: dict[str, str | None] = {}
        lacking = list(gap.events)
        for start in range(0, len(lacking), _PAGE):
            page = events.payloads(tx, lacking[start : start + _PAGE])
            theirs |= {each: payload_correlation(page[each], path) for each in page}
        mine = {key for at, key in wanted.keys or () if at == path}
        found += [event_id for event_id, key in theirs.items() if key in mine]
        found += event_keys.find(tx, gap.scope, sorted(mine), cursor)
        gaps.append((gap, theirs))
    for gap, theirs in gaps:
        event_keys.fill(tx, gap, theirs)
    return found


def _child(tx: Transaction, child_id: str) -> c.Fired | None:
    child = instances.get(tx, child_id)
    if child and not child.state.ended_at:
        return None
    if child is None:
        return c.Fired(Signal("child", payload={"status": "failed"}))
    payload = {"status": child.state.status, "output": instances.result(tx, child.state)}
    return c.Fired(Signal("child", payload=payload), chain=child.state.chain)


def _turn(attempt: Attempt, tx: Transaction, wait: Waiting) -> c.Fired | None:
    """The cursor moves to the end of the instance before, whose events are not this one's."""
    origin = attempt.origin
    queue = instances.in_line(tx, instances.Line.of(origin))
    ends = [row.ended_at for row in takewhile(lambda row: row.id != attempt.state.id, queue)]
    if not all(ends):
        return None
    freed_at = max(filter(None, ends), default=origin.created_at)
    return c.Fired(Signal("turn"), tx.clock.stamp(freed_at) if wait.probed else freed_at)


def first_escalation(attempt: Attempt) -> Escalation | None:
    """Counted from the start of the visit's first attempt, or of the first after a manual retry."""
    state = attempt.state
    current, levels = state.escalation, attempt.node.escalations
    if current and current.due_at is None and current.level <= len(levels):  # a move has added it
        return escalation_level(attempt, current.level, None)
    if current or not levels:
        return None
    return escalation_level(attempt, 1, state.first_started_at or state.started_at)


def escalation_level(attempt: Attempt, level: int, since: datetime | None) -> Escalation:
    levels, scope = attempt.node.escalations, attempt.scope()
    if level > len(levels):
        return Escalation(level, None)
    return Escalation(level, scope.after(since or scope.now, levels[level - 1]["after"]))


def _escalate(attempt: Attempt, escalation: Escalation) -> c.Escalated:
    """A level's actions commit together or not at all, and only while the step still waits."""
    runtime, ctx, level = attempt.runtime, attempt.context(), escalation.level
    try:
        following = escalation_level(attempt, level + 1, None)
    except DatabaseUnavailable:
        raise
    except StepwellError as error:  # such as a deleted calendar: that level fails, not the step
        following = Escalation(level + 1, ctx.now, error=Failure(error.code, error.message))
    if escalation.error:
        return c.Escalated(c.Failed(escalation.error), {}, following)
    try:
        wanted = []
        for config in attempt.node.escalations[level - 1]["actions"]:
            attempt.authorize(config["type"], ctx)
            wanted.append(runtime.catalogue.action(config["type"]).effect(config, ctx))
        result = effects.perform(attempt, f"escalation:{attempt.state.retries}:{level}", wanted)
    except (DatabaseUnavailable, effects.LackingHere):
        raise
    except Exception as error:
        return c.Escalated(failures.from_exception(error, runtime.settings), {}, following)
    if isinstance(result, Fail):
        return c.Escalated(failures.from_result(result, runtime.settings), {}, following)
    # An action that belongs to this step type, such as a reassignment, updates the step's output.
    updates = result.output.get("step_output", {})
    return c.Escalated(None, updates, following)
