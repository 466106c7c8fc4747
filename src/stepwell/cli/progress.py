"""A line for each thing that happens to the newest instances."""

import time
from typing import TYPE_CHECKING

from . import output
from .details import fault

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows
    from stepwell.workflows.engine.read.views import InstanceView, StepRun

_FOLLOWED = 100
_RECHECK = 2.0  # seconds; an instance may go round a loop and look as it did


class Progress:
    def __init__(self, wf: "Workflows") -> None:
        self._wf = wf
        self._seen = {each.id: each for each in wf.instances.list(limit=_FOLLOWED)}
        self._told = {key: set(_news(each)) for key, each in self._seen.items()}
        self._rechecked = time.monotonic()

    def report(self) -> None:
        if recheck := time.monotonic() - self._rechecked > _RECHECK:
            self._rechecked = time.monotonic()
        newest = {each.id: each for each in reversed(self._wf.instances.list(limit=_FOLLOWED))}
        for key, instance in newest.items():
            if instance == self._seen.get(key) and (instance.ended_at or not recheck):
                continue
            told = self._told.setdefault(key, set())
            for happening, parts in _news(instance).items():
                if happening not in told:
                    told.add(happening)
                    stamp = (time.strftime("%H:%M:%S "), "dim")
                    output.say(stamp, (instance.definition, "bold"), (f" {key} ", "dim"), *parts)
        self._seen = newest
        self._told = {key: self._told[key] for key in newest}


def _news(instance: "InstanceView") -> dict[object, list[output.Part]]:
    """All that has happened so far, each thing under a key that stays the same."""
    news: dict[object, list[output.Part]] = {"start": ["started"]}
    for step in instance.steps:
        key = (step.node, step.visit, step.attempt, step.status)
        if step.status == "waiting" and instance.waiting_for:
            news[key] = [(instance.summary, "yellow")]
        elif step.type not in ("trigger", "end") and step.status in ("completed", "failed"):
            news[key] = [f"{step.node}: ", *_result(step)]
    if instance.held_by:
        news["held", instance.node, instance.held_by] = [(instance.summary, "yellow")]
    if instance.stalled:
        news["stall", instance.node, instance.stalled] = [
            ("stalled", "red"),
            f": {instance.stalled}",
        ]
    if instance.ended_at:
        why = fault(instance.failure) or instance.cancel_reason
        ending = f" at {instance.node}" + (f": {why}" if why else "")
        news[instance.ended_at] = [output.status(instance.status), ending]
    return news


def _result(step: "StepRun") -> list[output.Part]:
    if step.error:
        return [(f"attempt {step.attempt} failed", "red"), f": {fault(step.error)}"]
    return ["done" if step.outcome == "next" else step.outcome]
