"""An application with a Celery app of its own, which stepwell joins."""

import os
import time

from celery import Celery

from stepwell import Workflows

from ..journal import Journal
from . import steps

SCHEDULE = {"tick": {"task": "host.tick", "schedule": 0.5}}
scheduled = os.environ["FLEET_SCHEDULE"]
url = os.environ["FLEET_REDIS"]

journal = Journal()
app = Celery("host", broker=url, backend=url)
app.conf.update(task_default_queue="host", task_create_missing_queues=False, task_time_limit=2)
app.conf.task_default_rate_limit = "1/h"


@app.task(name="host.add", bind=True, rate_limit=0)
def add(task, a, b):
    return [a + b, task.request.delivery_info["routing_key"], task.acks_late]


@app.task(name="host.overrun")
def overrun():
    time.sleep(600)


@app.task(name="host.tick", rate_limit=0)
def tick():
    journal.write("tick")


if scheduled == "before":
    app.conf.beat_schedule = SCHEDULE
wf = Workflows(celery=app)
steps.register(wf, journal)
if scheduled == "after":
    assert app.conf.timezone is None  # reading a setting makes Celery load them all
    app.conf.beat_schedule = SCHEDULE
