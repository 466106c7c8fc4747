"""What the feature adds to a runtime."""

from ...engine.runtime import Runtime
from .queueing import queue_delivery
from .sending import courier
from .step import DeclaredEvents, QueueWebhook, WebhookStep


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(WebhookStep(runtime.feature(DeclaredEvents)))
    runtime.performers[QueueWebhook] = queue_delivery
    runtime.deliveries[courier.kind] = courier.deliver
    runtime.deliveries_at_once[courier.kind] = 50
