"""The tasks that graphs may call."""

from typing import Any, NamedTuple

from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..language.jsondata import shown
from ..language.names import OWN_PREFIX

MAX_NAME = 200


class Target(NamedTuple):
    task: Any  # Celery's task, or None if only its name was given
    queue: str | None


class AllowedTasks:
    def __init__(self, runtime: Runtime) -> None:
        self.targets: dict[str, Target] = {}

    def add(self, name: str, target: Target) -> None:
        if name.startswith((OWN_PREFIX, "celery.")):
            # `celery.map` and its like would call any task, and stepwell's act for any owner.
            message = f"{name} is one of stepwell's or Celery's own tasks, which no graph may call"
            raise StepwellError("task_not_allowed", message)
        self.targets[name] = target

    def find(self, name: str) -> Target:
        if name not in self.targets:
            raise StepwellError("task_not_allowed", not_allowed(name))
        return self.targets[name]


def not_allowed(name: str) -> str:
    return f"{shown(name)} is not among the tasks given to wf.allow_task"
