"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from .queueing import queue_delivery
from .sending import deliverer
from .step import DeclaredEvents, QueueWebhook, WebhookStep


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(WebhookStep(runtime.feature(DeclaredEvents)))
    runtime.performers[QueueWebhook] = queue_delivery
    runtime.deliveries[deliverer.kind] = deliverer.deliver
    runtime.deliveries_at_once[deliverer.kind] = 50
