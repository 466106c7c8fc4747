"""`wf.allow_task`."""

from typing import TypeVar

from celery import Task

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.task_calls.allowed import MAX_NAME, AllowedTasks, Target
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown

T = TypeVar("T")


class TaskSetup:
    runtime: Runtime

    def allow_task(self, name_or_task: T, queue: str | None = None, *, shared: bool = False) -> T:
        """Let `stepwell.task` call this Celery task. `queue` overrides the task's routes.

        An owner's own graphs may call it only if it is `shared`, since they choose the arguments.
        """
        task = name_or_task if isinstance(name_or_task, Task) else None
        name = name_or_task if task is None else task.name
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
            wanted = f"a Celery task, or its name in up to {MAX_NAME} characters"
            raise StepwellError("invalid_argument", f"allow_task takes {wanted}, not {shown(name)}")
        if queue is not None and not (isinstance(queue, str) and queue):
            raise StepwellError("invalid_argument", f"queue must be a name, not {shown(queue)}")
        if not isinstance(shared, bool):
            message = f"shared must be True or False, not {shown(shared)}"
            raise StepwellError("invalid_argument", message)
        self.runtime.feature(AllowedTasks).add(name, Target(task, queue, shared))
        return name_or_task
