"""What the feature adds to a runtime."""

from ..engine.runtime import Runtime


def install(runtime: Runtime) -> None:
    pass
