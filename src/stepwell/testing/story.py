"""An instance's path in words, for the message of a failed assertion."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from stepwell.workflows.engine.read.summary import moment
from stepwell.workflows.engine.read.views import EscalationRun, InstanceView, StepRun


def tell(instance: InstanceView, now: datetime) -> str:
    """A line for each visit, with its failed attempts and its escalations beneath it."""
    lines = [f"{instance.definition} v{instance.version} ({instance.id}), as of {moment(now)}:"]
    width = max(len(f"{step.node} ({step.type})") for step in instance.steps)
    for visit, grouped in groupby(instance.steps, lambda step: (step.node, step.visit)):
        attempts = list(grouped)
        first, last = attempts[0], attempts[-1]
        name = f"{last.node} ({last.type})"
        lines.append(f"  {moment(first.started_at or now)}  {name:{width}}  {_ending(attempts)}")
        escalations = [each for each in instance.escalations if (each.node, each.visit) == visit]
        lines += (f"      {detail}" for detail in _details(attempts, escalations))
    return "\n".join([*lines, instance.summary])


def _ending(attempts: list[StepRun]) -> str:
    last = attempts[-1]
    if last.status == "completed" and last.type != "end":
        ending = f"-> {last.outcome}"
    elif last.status == "skipped":
        ending = f"skipped -> {last.outcome}"
    else:
        ending = str(last.status)
    return f"{ending}, attempt {last.attempt}" if last.attempt > 1 else ending


def _details(attempts: list[StepRun], escalations: list[EscalationRun]) -> Iterator[str]:
    for step in attempts:
        if step.error:
            yield f"attempt {step.attempt} failed with {step.error.code}: {step.error.message}"
    for each in escalations:
        fate = f"failed with {each.error.code}: {each.error.message}" if each.error else "fired"
        yield f"escalation {each.level}, at {moment(each.at)}, {fate}"
