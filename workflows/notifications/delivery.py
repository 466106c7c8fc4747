"""One try at one delivery, and what follows from it."""

import inspect
import logging
from datetime import timedelta
from typing import Any

from sqlalchemy import Row

from ..engine.apply import enqueue
from ..engine.failures import describe
from ..engine.loop import Loop, OutOfTime
from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..language.jsondata import printable
from ..people.directory import Directory
from ..store import notification_deliveries as deliveries
from ..store import notifications
from ..store.keys import new_id
from ..store.transaction import Transaction
from .channels import Channels, Message, NotSent, Undeliverable
from .sending import KIND

log = logging.getLogger("stepwell")

PAUSES = (30, 120, 600, 1800, 3600, 14_400, 43_200)  # seconds
MAX_TRIES = len(PAUSES) + 1


class _NotWanted(Exception):
    pass


def deliver(runtime: Runtime, payload: dict[str, Any]) -> None:
    with runtime.database.open() as tx:
        delivery = deliveries.begin_try(tx, payload["delivery"], payload["turn"])
        notification = delivery and notifications.get(tx, delivery.notification_id)
    if delivery is None or notification is None:
        return
    status, error = _outcome(runtime, delivery, notification)
    tries = min(delivery.tries, MAX_TRIES)
    if status == "pending" and tries == MAX_TRIES:
        status = "failed"
    with runtime.database.open() as tx:
        tx.atomic()
        due_at = tx.now() + timedelta(seconds=PAUSES[tries - 1]) if status == "pending" else None
        if deliveries.settle(tx, delivery, status, tries, error, due_at) and due_at:
            enqueue(runtime, tx, [_entry(delivery.id, delivery.turn + 1)], at=due_at)
    if status in ("pending", "failed"):
        fate = "will be tried again" if due_at else "is given up"
        log.warning("Delivery %s by %s %s: %s", delivery.id, delivery.channel, fate, error)


def resend(runtime: Runtime, tx: Transaction, delivery_id: str) -> None:
    tx.atomic()
    turn = deliveries.reopen(tx, delivery_id, new_id())
    if turn is None:
        raise StepwellError(
            "delivery_pending", f'the delivery "{delivery_id}" is still being tried'
        )
    enqueue(runtime, tx, [_entry(delivery_id, turn)])


def _entry(delivery_id: str, turn: int) -> tuple[str, dict[str, Any]]:
    return KIND, {"delivery": delivery_id, "turn": turn}


def _outcome(runtime: Runtime, delivery: Row[Any], sent: Row[Any]) -> tuple[str, str | None]:
    if delivery.tries > MAX_TRIES:
        return "failed", "the worker stopped during the last try"
    try:
        with runtime.acting_for(delivery.owner):
            _send(runtime, delivery, sent)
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
    return "sent", None


def _send(runtime: Runtime, delivery: Row[Any], sent: Row[Any]) -> None:
    recipient = runtime.feature(Directory).user(sent.recipient, sent.owner)
    if recipient is None:
        raise _NotWanted("the recipient is no active member now")
    channel = runtime.feature(Channels).get(delivery.channel)
    if channel is None:  # another worker may have it, during a deployment
        raise NotSent(f'this worker has no channel "{delivery.channel}"')
    shared = delivery.shared_body is not None
    if channel.shared != shared or not channel.carries(sent.name, sent.owner):
        raise _NotWanted("the channel is no longer registered for this notification")
    result = channel.send(
        Message(
            name=sent.name,
            recipient=recipient,
            title=delivery.shared_title if shared else sent.title,
            body=delivery.shared_body if shared else sent.body,
            data={} if shared else sent.data,
            sender=sent.sender,
            owner=sent.owner or None,
            instance_id=sent.instance_id,
            idempotency_key=delivery.key,
        )
    )
    if inspect.isawaitable(result):
        runtime.local(Loop).wait_for(result, runtime.settings.step_timeout)
