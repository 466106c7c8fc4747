"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from .registry import Registry


def install(runtime: Runtime) -> None:
    registry = runtime.feature(Registry)
    runtime.find_calendar = registry.find
    runtime.names["calendar"] = registry.names
