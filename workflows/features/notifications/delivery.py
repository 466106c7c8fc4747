"""One attempt at a notification, on one channel."""

import time
from collections.abc import Callable
from functools import partial

from ...db.transaction import Transaction
from ...engine.execute.failures import describe
from ...engine.execute.loop import OutOfTime, call_host
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import printable
from ...language.redaction import scrub
from ...store.keys import new_id
from ..delivery.attempts import Deliverer, Outcome
from ..people.directory import Directory
from . import wording
from .channels import Channel, Channels, Message, NotSent, Undeliverable
from .queries import deliveries
from .queries.deliveries import NotificationToSend


class _NotWanted(Exception):
    pass


class NotificationDeliverer(Deliverer[NotificationToSend, Outcome]):
    kind = "notification"
    progress = deliveries.progress
    pauses = (30, 120, 600, 1800, 3600, 14_400, 43_200)
    one_at_a_time = False

    def load(self, tx: Transaction, delivery_id: str, turn: int) -> NotificationToSend | None:
        return deliveries.to_send(tx, delivery_id, turn)

    def secrets(self, delivery: NotificationToSend) -> tuple[str | None, ...]:
        return (delivery.encrypted,) if delivery.shared_body is None else ()

    def destination(self, delivery: NotificationToSend) -> str:
        return f"channel:{delivery.channel}"

    def send(
        self, runtime: Runtime, delivery: NotificationToSend
    ) -> Outcome | Callable[[], Outcome]:
        began = time.monotonic()
        try:
            with runtime.acting_for(delivery.owner):
                channel, message = _prepare(runtime, delivery)
                send = partial(call_host, runtime, runtime.feature(Channels).send, channel, message)
                if not channel.overlaps:
                    send()
        except Exception as error:
            return _failure(error, began)
        return partial(_outcome, send, began) if channel.overlaps else Outcome("delivered")

    def abandoned(self, message: str) -> Outcome:
        return Outcome("failed", message)

    def record(self, tx: Transaction, delivery: NotificationToSend, outcome: Outcome) -> None:
        deliveries.note_attempt(tx, delivery, outcome.error)


deliverer = NotificationDeliverer()


def resend(runtime: Runtime, tx: Transaction, owner: str, delivery_id: str) -> None:
    tx.atomic()
    turn = deliveries.reopen(tx, delivery_id, new_id())
    if turn is None:
        raise StepwellError(
            "delivery_pending", f'the delivery "{delivery_id}" is still being tried'
        )
    deliverer.schedule(runtime, tx, owner, delivery_id, turn)


def _outcome(send: Callable[[], None], began: float) -> Outcome:
    try:
        send()
    except Exception as error:
        return _failure(error, began)
    return Outcome("delivered")


def _failure(error: Exception, began: float) -> Outcome:
    match error:
        case _NotWanted():
            status, text = "skipped", str(error)
        case Undeliverable():
            status, text = "failed", printable(str(error)) or "undeliverable"
        case NotSent():
            status, text = "pending", printable(str(error))
        case OutOfTime():
            status, text = "pending", "the channel took longer than STEPWELL_STEP_TIMEOUT"
        case _:
            status, text = "pending", describe(error)
    # A channel is the operator's, so it may be slow as long as it works.
    took = time.monotonic() - began if status == "pending" else 0
    return Outcome(status, scrub(text, stored=True), took)  # it may quote the link or a password


def _prepare(runtime: Runtime, delivery: NotificationToSend) -> tuple[Channel, Message]:
    recipient = runtime.feature(Directory).user(delivery.recipient, delivery.owner)
    if recipient is None:
        raise _NotWanted("the recipient is no active member now")
    channel = runtime.feature(Channels).get(delivery.channel)
    if channel is None:  # another worker may have it, during a deployment
        raise NotSent(f'this worker has no channel "{delivery.channel}"')
    shared = delivery.shared_body is not None
    if channel.shared != shared or not channel.carries(delivery.name, delivery.owner):
        raise _NotWanted("the channel is no longer registered for this notification")
    if delivery.shared_body is not None:
        title, body, data = wording.Wording(delivery.shared_title or "", delivery.shared_body, {})
    else:
        title, body, data = wording.read(runtime.feature(Keyring), delivery)
    return channel, Message(
        name=delivery.name,
        recipient=recipient,
        title=title,
        body=body,
        data=data,
        sender=delivery.sender,
        owner=delivery.owner or None,
        instance_id=delivery.instance_id,
        idempotency_key=delivery.key,
    )
