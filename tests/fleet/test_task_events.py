"""The task events of visits, as Celery's own receiver and state read them."""

from types import SimpleNamespace

import pytest
from celery import Celery

from stepwell.tasks import tracing
from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.steps.results import Complete
from stepwell.workflows.store.rows import Failure

from .waiting import PATIENCE, until

DONE = c.Completed(Complete(), None)


class Monitor:
    """Stands where the broker would be."""

    def __init__(self):
        app = Celery(broker="memory://", set_as_current=False)
        self.state, self.batches = app.events.State(), []
        self._receiver = app.events.Receiver(app.connection())
        publisher = SimpleNamespace(publish=lambda action: action(self))
        self.sender = tracing.EventSender(app, publisher, lambda _, execute: execute(), "w@host")

    def publish(self, batch, routing_key, **_):
        assert routing_key == "task.multi"
        for event in batch:
            self.state.event(self._receiver.event_from_message(dict(event))[1])
        self.batches.append([event["type"] for event in batch])

    def visit(self, node, execute, attempt=1):
        state = SimpleNamespace(
            id="i", node=node, visit=1, attempt=attempt, step_type="t.work", signal=None
        )
        self.sender(state, execute)

    def task(self, node):
        return self.state.tasks[f"wf:i:{node}:1"]


@pytest.fixture
def monitor():
    return Monitor()


def test_quick_visits_share_a_message_with_one_event_each(monitor, monkeypatch):
    monkeypatch.setattr(tracing, "_LINGER", PATIENCE)
    for node in "abc":
        monitor.visit(node, lambda: DONE)
    assert monitor.batches == []

    monitor.sender.flush()
    task = monitor.task("b")
    assert monitor.batches == [["task-succeeded"] * 3]
    assert (task.name, task.state, task.result, task.retries) == ("t.work", "SUCCESS", "next", 0)
    assert task.received == task.started <= task.succeeded


def test_a_longer_visit_shows_as_started_while_it_runs(monitor):
    def execute():
        until(lambda: monitor.batches)
        assert (monitor.task("a").name, monitor.task("a").state) == ("t.work", "STARTED")
        return DONE

    monitor.visit("a", execute)
    until(lambda: len(monitor.batches) == 2)
    assert monitor.batches == [["task-received", "task-started"], ["task-succeeded"]]


def test_a_visit_that_may_go_on_elsewhere_is_told_of_at_once(monitor, monkeypatch):
    monkeypatch.setattr(tracing, "_LINGER", PATIENCE)
    monitor.visit("a", lambda: c.Failed(Failure("declined", "no funds")))
    assert (monitor.task("a").name, monitor.task("a").state) == ("t.work", "FAILURE")

    monitor.visit("a", lambda: DONE, attempt=2)
    monitor.sender.flush()
    assert (monitor.task("a").state, monitor.task("a").retries) == ("SUCCESS", 1)
