"""Driving the example from a plain Celery producer, and telling its step log in words."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from celery import Celery

from stepwell.api.workflows import Workflows
from stepwell.workflows.engine.read.views import InstanceView, StepRun
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.validation import InvalidGraph

_REQUEST = {"title": "Middlemarch", "held_at": "Harbour"}

# By node and status: the feature at work, and what it did.
_WORDS = {
    ("request", "completed"): ("start", "a reader at Central asks for {input[title]}"),
    ("locate", "completed"): ("branch", 'the book is at {input[held_at]}: "{step.outcome}"'),
    ("release", "waiting"): ("approval", "Bea is asked whether it may leave {input[held_at]}"),
    ("release", "completed"): ("approval", 'one answer is enough: "{step.outcome}"'),
    ("book_van", "failed"): ("step", "attempt {step.attempt} fails: {step.error.message}"),
    ("book_van", "completed"): ("retry", "attempt {step.attempt} books van {step.output[van]}"),
    ("in_transit", "completed"): ("timer", "a second on the road, with no worker held"),
    ("tell_reader", "completed"): ("step", '"{step.output[message]}"'),
    ("collection", "waiting"): ("wait", "for book.collected, for up to 7 days"),
    ("collection", "completed"): ("event", "{step.output[payload][by]} has collected it"),
    ("lent", "completed"): ("end", "the book is lent"),
}


class Line(NamedTuple):
    """A step or, without `seconds`, something that comes from outside."""

    text: str
    seconds: float | None = None
    node: str = ""
    kind: str = ""


class Story:
    instance: InstanceView

    def __init__(self, wf: Workflows) -> None:
        self._wf = wf
        (synced,) = wf.definitions.sync(Path(__file__).with_name("loan.json"), publish=True)
        if not synced.report.valid:
            raise InvalidGraph(synced.report)
        self._producer = Celery(broker=wf.celery.conf.broker_url, set_as_current=False)

    def close(self) -> None:
        self._producer.close()

    def tell(self, pause: Callable[[], None]) -> Iterator[Line]:
        """Runs until the instance has ended. `pause` is called between two looks at it."""
        yield self._send("stepwell.start", "the workflow loan", definition="loan", input=_REQUEST)
        while not (found := self._wf.instances.list()):
            pause()
        told = set()
        while True:
            self.instance = self._wf.instances.get(found[0].id)
            for step in self.instance.steps:
                key = (step.node, step.status)
                if key in _WORDS and key not in told:
                    told.add(key)
                    yield self._line(step)
                    if key == ("collection", "waiting"):
                        event = "book.collected"
                        yield self._send("stepwell.emit", event, event=event, payload={"by": "Ada"})
                    elif key == ("release", "waiting"):
                        yield from self._escalate_and_approve(pause)
            if self.instance.ended_at:
                return
            pause()

    def _escalate_and_approve(self, pause: Callable[[], None]) -> Iterator[Line]:
        """Bea never answers, so both levels fire."""
        wf = self._wf
        at = self._escalation(1, pause)
        reminder = wf.notifications.inbox(user="Bea")[0]
        yield Line(f'Bea is reminded: "{reminder.title}"', at, "release", "escalate")
        at = self._escalation(2, pause)
        yield Line("still no answer, so it is reassigned to Omar", at, "release", "escalate")
        (approval,) = wf.approvals.pending(user="Omar")
        wf.approvals.decide(approval.id, user="Omar", decision="approve")
        yield Line("Omar approves, through wf.approvals.decide:")

    def _escalation(self, level: int, pause: Callable[[], None]) -> float:
        """Wait for a level to fire, and give its time in the run."""
        while len(fired := self._wf.instances.get(self.instance.id).escalations) < level:
            pause()
        if error := fired[level - 1].error:
            raise StepwellError("demo_failed", f"escalation {level} failed: {error.message}")
        return (fired[level - 1].at - self.instance.created_at).total_seconds()

    def _send(self, task: str, what: str, **keywords: object) -> Line:
        self._producer.send_task(task, kwargs=keywords, queue="stepwell")
        return Line(f"A plain Celery producer sends {task} for {what}:")

    def _line(self, step: StepRun) -> Line:
        kind, words = _WORDS[step.node, step.status]
        began = self.instance.created_at
        seconds = ((step.finished_at or step.started_at or began) - began).total_seconds()
        return Line(words.format(step=step, input=self.instance.input), seconds, step.node, kind)
