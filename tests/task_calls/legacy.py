"""A Celery app with no result backend, which imports nothing of stepwell."""

import os
import re
import signal
import sys
import time
from pathlib import Path

from celery import Celery

app = Celery("legacy", broker=os.environ["STEPWELL_BROKER_URL"])
app.conf.worker_lost_wait = 0.1

if "WITH_ERRBACK" in os.environ:
    manual = (Path(__file__).parents[2] / "docs" / "celery-tasks.md").read_text(encoding="utf-8")
    exec(re.findall(r"```py\n(.*?)```", manual, re.DOTALL)[0])


@app.task(name="legacy.echo", bind=True)
def echo(self, value=None):
    imported = any(name.startswith("stepwell") for name in sys.modules)
    return {"value": value, "key": self.request.headers["stepwell_key"], "imported": imported}


@app.task(name="legacy.hold")
def hold(path):
    Path(f"{path}.held").touch()
    while not Path(path).exists():
        time.sleep(0.02)


@app.task(name="legacy.act", bind=True)
def act(self, how):
    if how == "retry" and self.request.retries < 2:
        raise self.retry(countdown=0)
    if how == "replace":
        raise self.replace(act.s("return").set(queue="celery"))
    if how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "raise":
        raise ValueError("out of stock")
    results = {"object": object(), "tagged": {"__type__": "sku", "__value__": 1}}
    return results.get(how, self.request.retries)


@app.task(name="legacy.overrun", time_limit=0.2)
def overrun():
    time.sleep(60)


@app.task(name="told.act")
def told(how):
    return act(how)
