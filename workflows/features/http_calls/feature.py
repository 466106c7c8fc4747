"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from .secrets import Secrets
from .step import HttpStep, prepare


def install(runtime: Runtime) -> None:
    secrets = runtime.feature(Secrets)
    runtime.catalogue.add(HttpStep(runtime))
    runtime.guards.append(prepare)
    runtime.names["secret"] = lambda _open, owner: secrets.usable_by(owner)
