"""The tasks that graphs may call."""

from typing import Any, NamedTuple

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...language.names import OWN_PREFIX

MAX_NAME = 200


class Target(NamedTuple):
    task: Any  # Celery's task, or None if only its name was given
    queue: str | None
    shared: bool  # whether an owner's own graphs may call it


class AllowedTasks:
    def __init__(self, runtime: Runtime) -> None:
        self.targets: dict[str, Target] = {}

    def add(self, name: str, target: Target) -> None:
        if name.startswith((OWN_PREFIX, "celery.")):
            # `celery.map` and its like would call any task, and stepwell's act for any owner.
            message = f"{name} is one of stepwell's or Celery's own tasks, which no graph may call"
            raise StepwellError("task_not_allowed", message)
        self.targets[name] = target

    def usable_by(self, definer: str) -> dict[str, Target]:
        """By the graphs of this owner, or for "" by the app-wide ones."""
        return {name: each for name, each in self.targets.items() if each.shared or not definer}

    def find(self, name: str, definer: str = "") -> Target:
        if target := self.usable_by(definer).get(name):
            return target
        raise StepwellError("task_not_allowed", not_allowed(name))


def not_allowed(name: str) -> str:
    """The same whether or not the application keeps a task of that name to itself."""
    return (
        f"{shown(name)} is not among the tasks that this graph may call: those given to"
        " wf.allow_task, with shared=True if the graph is an owner's own"
    )
