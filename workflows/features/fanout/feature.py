"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from . import visits
from .steps import Map, Parallel


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(Map())
    runtime.catalogue.add(Parallel())
    runtime.performers |= {visits.OpenFan: visits.open_fan, visits.CloseFan: visits.close_fan}
    runtime.watchers[visits.WATCHER] = visits.look
