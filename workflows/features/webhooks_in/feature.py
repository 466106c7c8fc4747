"""What the feature adds to a runtime."""

from functools import partial

from ...engine.runtime import Runtime
from .triggers import taken_endpoints


def install(runtime: Runtime) -> None:
    runtime.names["trigger_endpoint"] = partial(taken_endpoints, runtime)
