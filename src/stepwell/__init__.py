"""Durable workflows on Celery and a SQL database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.workflows import Workflows as Workflows
    from .workflows.engine.lifecycle import LifecycleEvent as LifecycleEvent
    from .workflows.engine.sources import SubjectAdapter as SubjectAdapter
    from .workflows.engine.views import InstanceStatus as InstanceStatus
    from .workflows.engine.views import StepStatus as StepStatus
    from .workflows.language.errors import StepwellError as StepwellError
    from .workflows.language.fields import Field as Field
    from .workflows.language.validation import InvalidGraph as InvalidGraph
    from .workflows.people.directory import User as User
    from .workflows.steps.context import StepContext as StepContext

_HOMES = {
    "Field": "workflows.language.fields",
    "InstanceStatus": "workflows.engine.views",
    "InvalidGraph": "workflows.language.validation",
    "LifecycleEvent": "workflows.engine.lifecycle",
    "StepContext": "workflows.steps.context",
    "StepStatus": "workflows.engine.views",
    "StepwellError": "workflows.language.errors",
    "SubjectAdapter": "workflows.engine.sources",
    "User": "workflows.people.directory",
    "Workflows": "api.workflows",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `stepwell --help` loads neither SQLAlchemy nor Celery."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stepwell' has no attribute {name!r}")
    return getattr(import_module(f"stepwell.{_HOMES[name]}"), name)
