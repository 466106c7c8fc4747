"""Help for testing an application's workflows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepwell.workflows.steps.results import Complete as Complete
    from stepwell.workflows.steps.results import Fail as Fail

    from .fakes import FakeStep as FakeStep
    from .harness import Harness as Harness
    from .recorder import Recorder as Recorder

_HOMES = {
    "Complete": "workflows.steps.results",
    "Fail": "workflows.steps.results",
    "FakeStep": "testing.fakes",
    "Harness": "testing.harness",
    "Recorder": "testing.recorder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, since every pytest run loads the plugin from this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stepwell.testing' has no attribute {name!r}")
    return getattr(import_module(f"stepwell.{_HOMES[name]}"), name)
