"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from .moving import MakeTransition, perform


def install(runtime: Runtime) -> None:
    runtime.performers[MakeTransition] = perform
