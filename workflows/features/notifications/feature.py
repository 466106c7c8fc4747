"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from . import step
from .delivery import deliverer
from .templates import Templates


def install(runtime: Runtime) -> None:
    templates = runtime.feature(Templates)
    runtime.catalogue.add(step.NotifyStep())
    runtime.catalogue.add_action(step.NotifyAction())
    runtime.performers[step.Notify] = step.perform
    runtime.deliveries[deliverer.kind] = deliverer.deliver
    runtime.deliveries_at_once[deliverer.kind] = 3  # mail servers limit an account's connections
    runtime.names["notification"] = lambda _open, _owner: templates.names()
