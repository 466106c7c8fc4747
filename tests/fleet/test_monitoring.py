"""Every visit is a task that Celery's signals and Flower can see."""

import pytest

from tests.support.graphs import graph, node, publish

from .batches import run_in_a_batch
from .flower import Flower
from .waiting import PATIENCE, until


def signals(fleet, run, visit, attempts=1):
    """Once that many attempts have sent their last, which the instance's row does not tell."""
    fleet.journal.wait("signal", attempts, name="postrun", id=f"wf:{run}:{visit}")
    entries = fleet.journal.find("signal", id=f"wf:{run}:{visit}")
    assert {entry.task for entry in entries} == {"stepwell.visit"}
    return [(entry.name, entry.retries) for entry in entries]


def fired(result, retries=0):
    return [("prerun", retries), (result, retries), ("postrun", retries)]


def test_signals_fire_once_for_each_attempt_under_the_visits_id(fleet):
    run = fleet.start(node("a", "t.note"), node("b", "t.flaky"), node("c", "t.async_pay"))
    fleet.completed(run)

    stale = f"wf:{run}:a:1"
    fleet.wf.celery.send_task("stepwell.visit", (run, "a", 1), task_id=stale)
    fleet.journal.wait("signal", name="postrun", id=f"wake:{stale}")

    for visit in ("start:1", "a:1", "c:1", "done:1"):
        assert signals(fleet, run, visit) == fired("success")
    assert signals(fleet, run, "b:1", 2) == fired("failure") + fired("success", retries=1)


def test_signals_fire_as_a_visit_begins_to_wait_and_as_it_resumes(fleet):
    run = fleet.start(node("ask", "wait", {"event": "answer"}))
    fleet.waiting(run)
    assert signals(fleet, run, "ask:1") == fired("success")

    fleet.wf.signal(run, "answer")
    fleet.completed(run)
    assert signals(fleet, run, "ask:1", 2) == fired("success") * 2


class Watcher:
    def __init__(self, fleet, flower):
        self.fleet, self.flower = fleet, flower

    def shows(self, run, expected):
        """Wait until Flower gives each visit's step type, state and result as expected."""

        def seen():
            visits = self.flower.visits(run).items()
            return {at: (task["name"], task["state"], task["result"]) for at, task in visits}

        try:
            until(lambda: seen() == expected)
        finally:
            assert seen() == expected


START = {"start:1": ("trigger", "SUCCESS", "next")}
DONE = {"done:1": ("end", "SUCCESS", "end")}


@pytest.fixture
def watcher(new_fleet, server):
    fleet = new_fleet(server)
    flower = Flower(fleet)
    worker = fleet.staff()
    flower.ready()
    worker.assert_log_exists("Events of group {task} enabled by remote")
    return Watcher(fleet, flower)


def test_flower_lists_every_visit_with_its_type_and_state(watcher):
    assert watcher.flower.get("/api/tasks", login=False)[0] == 401
    for check in (run_on, batched, retried, waiting, failing_after_a_wait):
        check(watcher.fleet, watcher)


def run_on(fleet, watcher):
    nodes = [node("twice", "loop", {"max": 2}), node("a", "t.note"), node("b", "t.async_pay")]
    edges = ["start twice", "twice continue a", "a twice", "twice exhausted b", "b done"]
    run = fleet.wf.start(publish(fleet.wf, "looping", graph(nodes, edges))).id

    between = {
        "twice:1": ("loop", "SUCCESS", "continue"),
        "a:1": ("t.note", "SUCCESS", "next"),
        "twice:2": ("loop", "SUCCESS", "continue"),
        "a:2": ("t.note", "SUCCESS", "next"),
        "twice:3": ("loop", "SUCCESS", "exhausted"),
        "b:1": ("t.async_pay", "SUCCESS", "next"),
    }
    watcher.shows(run, START | between | DONE)


def batched(fleet, watcher):
    quick = ("t.quick", "SUCCESS", "next")
    odd_one, mates = run_in_a_batch(fleet, "none")

    watcher.shows(odd_one, START | {"a:1": quick} | DONE)
    for run in mates:
        watcher.shows(run, START | {"a:1": quick, "b:1": quick} | DONE)


def retried(fleet, watcher):
    run = fleet.start(node("a", "t.flaky", {"hold": True}))
    fleet.called(run, attempt=2)
    watcher.shows(run, START | {"a:1": ("t.flaky", "STARTED", None)})

    fleet.journal.open(run)
    watcher.shows(run, START | {"a:1": ("t.flaky", "SUCCESS", "next")} | DONE)
    assert watcher.flower.visits(run)["a:1"]["retries"] == 1

    run = fleet.start(node("a", "t.decline"))
    watcher.shows(run, START | {"a:1": ("t.decline", "FAILURE", None)})
    assert watcher.flower.visits(run)["a:1"]["exception"] == "declined: no funds"


def waiting(fleet, watcher):
    run = fleet.start(node("ask", "wait", {"event": "answer"}))
    watcher.shows(run, START | {"ask:1": ("wait", "SUCCESS", "waiting")})

    fleet.wf.signal(run, "answer")
    watcher.shows(run, START | {"ask:1": ("wait", "SUCCESS", "received")} | DONE)


def failing_after_a_wait(fleet, watcher):
    run = fleet.start(node("ask", "t.ask"))
    watcher.shows(run, START | {"ask:1": ("t.ask", "SUCCESS", "waiting")})

    fleet.wf.signal(run, "answer")
    watcher.shows(run, START | {"ask:1": ("t.ask", "FAILURE", None)})


def test_a_warm_shutdown_sends_the_events_that_it_holds(new_fleet, postgres):
    fleet = new_fleet(postgres, threads=2)
    app, events = fleet.wf.celery, []
    with app.connection() as connection:
        receiver = app.events.Receiver(connection, handlers={"task-succeeded": events.append})
        with receiver.consumer_context(wakeup=False) as (listening, _, _):
            worker = fleet.staff("-E")
            run = fleet.start(node("hold", "t.pay_then_hold"))
            fleet.called(run)
            worker.container.terminate()
            worker.assert_log_exists("Warm shutdown")
            fleet.journal.open(run)
            while f"wf:{run}:hold:1" not in [event["uuid"] for event in events]:
                listening.drain_events(timeout=PATIENCE)
