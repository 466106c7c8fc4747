"""One stepwell process, and plain Celery workers that share only its broker."""

from contextlib import closing

import pytest

from tests.engine.steering import step
from tests.fleet.fleet import Fleet
from tests.fleet.waiting import until
from tests.support.graphs import node

from .app import TASKS

LEGACY = "tests.task_calls.legacy"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres):
    env = {"STEPWELL_APP": "tests.task_calls.app:wf"}
    with closing(Fleet(tmp_path_factory.mktemp("fleet"), postgres=postgres, env=env)) as fleet:
        for name, queue in TASKS.items():
            fleet.wf.allow_task(name, queue)
        fleet.legacy = fleet.worker(app=LEGACY)
        told = fleet.worker("-Qtold", "-Psolo", app=LEGACY, env={"WITH_ERRBACK": "1"})
        fleet.own = fleet.worker()
        for worker in (fleet.legacy, told, fleet.own):
            worker.ready()
        yield fleet


def start(fleet, task, *args):
    call = node("call", "stepwell.task", {"task": task, "args": [*args]}, retry={"max_attempts": 1})
    return fleet.start(call)


def result(fleet, run):
    return step(fleet.completed(run), "call").output["result"]


def test_a_plain_worker_answers(fleet):
    value = {"big": 2**70, "text": "é"}
    run = start(fleet, "legacy.echo", value)
    assert result(fleet, run) == {"value": value, "key": f"wf:{run}:call:1", "imported": False}


@pytest.mark.parametrize(
    ("how", "expected"),
    [("retry", 2), ("replace", 0), ("tagged", {"__type__": "sku", "__value__": 1})],
)
def test_the_last_runs_result_arrives_as_data(fleet, how, expected):
    assert result(fleet, start(fleet, "legacy.act", how)) == expected


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (("legacy.act", "raise"), "task_failed", "has no stepwell.errback"),
        (("legacy.act", "object"), "task_failed", "has no stepwell.errback"),
        (("legacy.act", "die"), "task_failed", "has no stepwell.errback"),
        (("legacy.overrun",), "task_failed", "has no stepwell.errback"),
        (("told.act", "raise"), "task_failed", "ValueError: out of stock"),
        (("told.act", "object"), "invalid_task_result", "is not JSON serializable"),
        (("own.divide", 0), "task_failed", "ZeroDivisionError: division by zero"),
        (("own.divide",), "task_not_sent", "missing 1 required positional argument"),
    ],
)
def test_a_failure_says_as_much_as_the_tasks_worker_tells(fleet, call, code, words):
    failure = fleet.ended(start(fleet, *call)).failure
    assert failure.code == code
    assert words in failure.message


def test_a_running_task_holds_no_worker_and_a_queued_one_is_revoked(fleet, tmp_path):
    held = start(fleet, "legacy.hold", str(tmp_path / "gate"))
    until((tmp_path / "gate.held").exists)
    assert result(fleet, start(fleet, "own.divide", 2)) == 0.5
    fleet.waiting(held)

    queued = start(fleet, "legacy.echo")
    task_id = f"wf:{queued}:call:1:1"
    fleet.legacy.assert_log_exists(f"legacy.echo[{task_id}] received")
    fleet.wf.instances.cancel(queued)
    fleet.legacy.assert_log_exists(f"flagged as revoked: {task_id}")
    (tmp_path / "gate").touch()
    assert result(fleet, held) is None
    fleet.legacy.assert_log_exists(f"Discarding revoked task: legacy.echo[{task_id}]")
