"""What the feature adds to a runtime."""

from ..engine.runtime import Runtime
from .queueing import OUTBOX_KIND, queue_delivery
from .sending import deliver
from .step import DeclaredEvents, QueueWebhook, WebhookStep


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(WebhookStep(runtime.feature(DeclaredEvents)))
    runtime.performers[QueueWebhook] = queue_delivery
    runtime.deliveries[OUTBOX_KIND] = deliver
