"""One attempt at a notification, on one channel."""

import time
from typing import Any

from sqlalchemy import Row

from ...db.transaction import Transaction
from ...engine.execute.failures import describe
from ...engine.execute.loop import OutOfTime, call_host
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import printable
from ...language.redaction import scrub
from ...store import notification_deliveries as deliveries
from ...store.keys import new_id
from ..delivery.courier import Courier, Outcome
from ..people.directory import Directory
from . import wording
from .channels import Channels, Message, NotSent, Undeliverable


class _NotWanted(Exception):
    pass


class NotificationCourier(Courier[Outcome]):
    kind = "notification"
    progress = deliveries.progress
    pauses = (30, 120, 600, 1800, 3600, 14_400, 43_200)
    one_at_a_time = False

    def load(self, tx: Transaction, delivery_id: str, turn: int) -> Row[Any] | None:
        return deliveries.to_send(tx, delivery_id, turn)

    def secrets(self, delivery: Row[Any]) -> tuple[str | None, ...]:
        return (delivery.encrypted,) if delivery.shared_body is None else ()

    def destination(self, delivery: Row[Any]) -> str:
        return f"channel:{delivery.channel}"

    def send(self, runtime: Runtime, delivery: Row[Any]) -> Outcome:
        began = time.monotonic()
        status, error = _outcome(runtime, delivery)
        error = error and scrub(error, stored=True)  # it may quote the link or a password
        # A channel is the operator's, so it may be slow as long as it works.
        return Outcome(status, error, time.monotonic() - began if status == "pending" else 0)

    def abandoned(self, message: str) -> Outcome:
        return Outcome("failed", message)

    def record(self, tx: Transaction, delivery: Row[Any], outcome: Outcome) -> None:
        deliveries.note_attempt(tx, delivery, outcome.error)


courier = NotificationCourier()


def resend(runtime: Runtime, tx: Transaction, delivery_id: str) -> None:
    tx.atomic()
    turn = deliveries.reopen(tx, delivery_id, new_id())
    if turn is None:
        raise StepwellError(
            "delivery_pending", f'the delivery "{delivery_id}" is still being tried'
        )
    courier.schedule(runtime, tx, delivery_id, turn)


def _outcome(runtime: Runtime, delivery: Row[Any]) -> tuple[str, str | None]:
    try:
        with runtime.acting_for(delivery.owner):
            _send(runtime, delivery)
    except _NotWanted as reason:
        return "skipped", str(reason)
    except Undeliverable as error:
        return "failed", printable(str(error)) or "undeliverable"
    except NotSent as error:
        return "pending", printable(str(error))
    except OutOfTime:
        return "pending", "the channel took longer than STEPWELL_STEP_TIMEOUT"
    except Exception as error:
        return "pending", describe(error)
    return "delivered", None


def _send(runtime: Runtime, delivery: Row[Any]) -> None:
    recipient = runtime.feature(Directory).user(delivery.recipient, delivery.owner)
    if recipient is None:
        raise _NotWanted("the recipient is no active member now")
    channels = runtime.feature(Channels)
    channel = channels.get(delivery.channel)
    if channel is None:  # another worker may have it, during a deployment
        raise NotSent(f'this worker has no channel "{delivery.channel}"')
    shared = delivery.shared_body is not None
    if channel.shared != shared or not channel.carries(delivery.name, delivery.owner):
        raise _NotWanted("the channel is no longer registered for this notification")
    if shared:
        title, body, data = wording.Wording(delivery.shared_title, delivery.shared_body, {})
    else:
        title, body, data = wording.read(runtime.feature(Keyring), delivery)
    message = Message(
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
    call_host(runtime, channels.send, channel, message)
