"""`Workflows(celery=app)`."""

import copy
import json

import pytest
from celery import Celery
from redis import Redis

from stepwell import Workflows
from tests.support.graphs import node

from .fleet import attempts
from .waiting import until

APP = "tests.fleet.apps.joined:app"


def test_joining_adds_one_beat_entry_and_changes_no_other_setting(sqlite_url):
    app = Celery("host", broker="memory://", set_as_current=False)
    own = {"tick": {"task": "host.tick", "schedule": 60}}
    app.conf.update(task_time_limit=2, task_create_missing_queues=False, beat_schedule=own)
    before = copy.deepcopy(dict(app.conf))

    wf = Workflows(celery=app, database_url=sqlite_url)
    wf.fleet.publisher.send_outbox()

    after = dict(app.conf)
    assert set(after.pop("beat_schedule")) == {"tick", "stepwell.sweep"}
    assert before.pop("beat_schedule") == own
    assert after == before
    assert "stepwell.visit" not in Celery("other", broker="memory://", set_as_current=False).tasks


def test_the_apps_rules_for_lost_processes_do_not_apply_to_stepwells_messages(sqlite_url):
    app = Celery("host", broker="memory://", set_as_current=False)
    app.conf.update(task_retry_on_worker_lost=True, task_reject_on_worker_lost=False)
    Workflows(celery=app, database_url=sqlite_url)

    ours = [task for name, task in app.tasks.items() if name.startswith("stepwell.")]
    rules = {(t.acks_late, t.reject_on_worker_lost, t.retry_on_worker_lost) for t in ours}
    assert rules == {(True, True, False)}


def test_a_tasks_strategy_is_not_bound_to_it_on_any_python(sqlite_url):
    tasks = Workflows(database_url=sqlite_url).celery.tasks
    ours = [task for name, task in tasks.items() if name.startswith("stepwell.")]
    assert {type(vars(type(task))["Strategy"]) for task in ours} == {staticmethod}


@pytest.mark.parametrize("scheduled", ["before", "after"])
def test_an_apps_own_worker_and_beat_run_its_tasks_as_ever_and_stepwell_too(
    new_fleet, server, scheduled
):
    fleet = new_fleet(server, redis=True)
    fleet.environment |= {"FLEET_SCHEDULE": scheduled, "FLEET_REDIS": fleet.redis.url}
    fleet.beat(APP)
    fleet.worker("-c2", app=APP).ready()
    flow = fleet.publish(
        node("long", "t.slow", {"gil": False, "seconds": 3}),  # past the app's time limit
        node("pause", "delay", {"for": "PT1S"}),
        node("far", "t.far_note"),
    )

    with Redis.from_url(fleet.redis.url) as backend:

        def result_of(task, queue, **kwargs):
            task_id = fleet.wf.celery.send_task(task, kwargs=kwargs, queue=queue).id
            stored = until(lambda: backend.get(f"celery-task-meta-{task_id}"), f"a {task} result")
            return json.loads(stored)["result"]

        fleet.wf.celery.send_task("stepwell.start", kwargs={"definition": flow}, queue="stepwell")
        assert result_of("host.add", "host", a=2, b=3) == [5, "host", False]
        assert result_of("host.overrun", "host")["exc_type"] == "TimeLimitExceeded"

        run = fleet.only_instance(flow)
        assert attempts(fleet.completed(run), "long") == ["completed"]
        key = fleet.wf.instances.get(run).key
        again = result_of("stepwell.start", "stepwell", definition=flow, key=key)
        assert again == {"id": run, "created": False}
        assert backend.keys("celery-task-meta-*wf:*") == []
    fleet.journal.wait("tick", count=2)
