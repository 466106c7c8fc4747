"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from . import visits
from .steps import Map, Parallel


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(Map())
    runtime.catalogue.add(Parallel())
    runtime.performers |= {
        visits.OpenFan: visits.open_fan_out,
        visits.CloseFan: visits.close_fan_out,
    }
    runtime.watchers[visits.WATCHER] = visits.check_children
