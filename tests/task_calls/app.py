"""What stepwell's own worker knows of the tasks in `legacy`, and one task of its own."""

from stepwell import Workflows

TASKS = {f"legacy.{name}": None for name in ("echo", "hold", "act", "overrun")}
TASKS |= {"told.act": "told", "own.divide": None}

wf = Workflows()
for name, queue in TASKS.items():
    wf.allow_task(name, queue)


@wf.celery.task(name="own.divide", shared=False)
def divide(number):
    return 1 / number
