"""Where an instance stands, in words."""

from datetime import UTC, datetime

from ...language.jsondata import encode, printable
from ...store.rows import State, Waiting


def summary(state: State) -> str:
    if state.failure:
        return f"Failed at {state.node} with {state.failure.code}: {state.failure.message}"
    if state.ended_at:
        reason = f": {state.cancel_reason}" if state.cancel_reason else "."
        return f"{state.status.capitalize()} at {state.node}{reason}"
    sentences = [_doing(state)]
    if state.status == "waiting" and state.escalation and state.escalation.due_at:
        level, due_at = state.escalation.level, state.escalation.due_at
        sentences.append(f"Escalation {level} is due at {moment(due_at)}.")
    if state.paused:
        sentences.append("It or its definition is paused, so it goes no further.")
    return " ".join(sentences)


def _doing(state: State) -> str:
    attempt = f"attempt {state.attempt} of " if state.attempt > 1 else ""
    if state.wait and state.status == "waiting":
        return f"Waits at {state.node} {_awaited(state.wait)}."
    if state.token:
        return f"Runs {attempt}{state.node}."
    if state.stall_reason:
        return f"Cannot run {attempt}{state.node} yet: {state.stall_reason.removesuffix('.')}."
    if attempt and state.due_at:
        return f"Waits until {moment(state.due_at)} for {attempt}{state.node}."
    return f"Is ready to run {attempt}{state.node}."


def _awaited(wait: Waiting) -> str:
    until = min(filter(None, (wait.until, wait.timeout_at)), default=None)
    if wait.event and wait.event.startswith("@"):  # a feature's own, such as "@approval.ask.1"
        what, until = f"the {wait.event[1:].partition('.')[0]}", wait.timeout_at
    elif wait.event:
        what = "the event " + " or ".join(
            f"{each.event} where {_holds(each.where)}" if each.where else str(each.event)
            for each in wait.alternatives
        )
    elif wait.condition:
        what = f"the condition {_holds(wait.condition)}"
    elif wait.child:
        what = f"the child {wait.child} to end"
    elif wait.watch:
        what = "its task to answer" if wait.watch == "task" else "its children to end"
    elif wait.turn:
        what = "its turn on the subject"
    else:
        return f"until {moment(until)}" if until else "for nothing"
    return f"for {what}, " + (f"until {moment(until)}" if until else "with no time limit")


def _holds(condition: object) -> str:
    return printable(encode(condition).decode(), 200)


def moment(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%a %Y-%m-%d %H:%M:%S} UTC"
