"""What the feature adds to a runtime."""

from ..engine.runtime import Runtime
from . import delivery, sending, step
from .templates import Templates


def install(runtime: Runtime) -> None:
    templates = runtime.feature(Templates)
    runtime.catalogue.add(step.NotifyStep())
    runtime.catalogue.add_action(step.NotifyAction())
    runtime.performers[step.Notify] = step.perform
    runtime.deliveries[sending.KIND] = delivery.deliver
    runtime.names["notification"] = lambda _open, _owner: templates.names()
