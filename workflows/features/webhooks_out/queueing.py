"""Putting deliveries in the outbox."""

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...language.errors import StepwellError
from ...language.jsondata import encode, instant_text, shown
from ...steps.results import Complete
from ...store.keys import new_id
from .queries import deliveries, endpoints
from .sending import deliverer
from .step import QueueWebhook


def queue_delivery(attempt: Attempt, tx: Transaction, effect: QueueWebhook) -> Complete:
    runtime, owner = attempt.runtime, attempt.origin.owner
    endpoint = endpoints.find(tx, owner, effect.endpoint, hold=True)
    if endpoint is None:
        raise not_found(owner, effect.endpoint)
    if endpoint.disabled_reason:
        raise disabled(endpoint.name)
    if endpoint.events is not None and effect.event not in endpoint.events:
        message = f"the endpoint {shown(endpoint.name)} is not subscribed to {effect.event}"
        raise StepwellError("endpoint_not_accepting:not_subscribed", message)

    now, most = runtime.clock.now(), runtime.settings.max_payload_bytes
    body = encode({"type": effect.event, "timestamp": instant_text(now), "data": effect.payload})
    if len(body) > most:
        raise StepwellError(
            "payload_too_large",
            f"the body is {len(body)} bytes; the limit is {most} (STEPWELL_MAX_PAYLOAD_BYTES)",
            {"bytes": len(body), "max_bytes": most},
        )
    delivery_id = new_id()
    deliveries.add(
        tx,
        id=delivery_id,
        endpoint_id=endpoint.id,
        owner=owner,
        instance_id=attempt.state.id,
        node=attempt.state.node,
        event=effect.event,
        body=body.decode(),
        created_at=now,
    )
    deliverer.schedule(runtime, tx, owner, delivery_id, turn=0)
    return Complete("queued", {"delivery": delivery_id})


def not_found(owner: str, name: str) -> StepwellError:
    holder = f"the owner {shown(owner)} has no" if owner else "there is no ownerless"
    return StepwellError("endpoint_not_found", f"{holder} endpoint {shown(name)}")


def disabled(name: str) -> StepwellError:
    message = f"the endpoint {shown(name)} is disabled"
    return StepwellError("endpoint_not_accepting:disabled", message)
