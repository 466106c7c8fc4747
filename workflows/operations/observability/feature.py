"""Adding the feature to a runtime."""

from ...engine.runtime import Runtime
from . import logs
from .watcher import Watcher


def install(runtime: Runtime) -> None:
    runtime.observer = runtime.feature(Watcher)
    logs.install()
