"""Putting a notification in its recipients' inboxes, and its deliveries in the outbox."""

from collections.abc import Callable, Mapping
from typing import Any

from ...db.transaction import Transaction
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...engine.state.apply import enqueue
from ...language.jsondata import plain_object
from ...store.keys import new_id
from ..people.directory import User
from .channels import Channels
from .delivery import deliverer
from .queries import deliveries as notification_deliveries
from .queries import inbox as notifications
from .templates import Templates, refused
from .variables import for_recipient, surroundings, with_amounts
from .wording import Wording, to_store

MAX_RECIPIENTS = 1000
MAX_DATA_BYTES = 65_536


def send(
    runtime: Runtime,
    tx: Transaction,
    name: str,
    recipients: list[User],
    *,
    owner: str,
    instance_id: str,
    data: Mapping[str, Any],
    personal: Callable[[User], Mapping[str, Any]] | None = None,
    sender: str | None = None,
) -> int:
    """Tell each recipient once, if `tx` commits, and give their number. A refusal writes nothing.

    `personal` adds to `data` for one recipient; a shared channel's wording is made without it.
    """
    template = runtime.feature(Templates).get(name)
    stored = _plain(data)
    users = {user.id: user for user in recipients}.values()
    if len(users) > MAX_RECIPIENTS:
        message = f"{name} would go to {len(users)} recipients; the limit is {MAX_RECIPIENTS}"
        raise refused("too_many_recipients", message)
    if not users:
        return 0
    common = surroundings(runtime, tx, template, instance_id, owner, sender)
    readable = with_amounts(data or {}, stored)
    channels = runtime.feature(Channels).carrying(name, owner)
    keyring = runtime.feature(Keyring)
    about = {"instance_id": instance_id, "owner": owner, "sender": sender, "name": name}

    inbox: list[dict[str, Any]] = []
    deliveries: list[dict[str, Any]] = []
    for user in users:
        extra = personal(user) if personal else {}
        own = _plain(extra)
        variables = for_recipient(common, readable | with_amounts(extra, own), user)
        title, body = public = template.render(variables)
        if personal and any(channel.shared for channel in channels):
            public = template.render(for_recipient(common, readable, user))
        row = {"id": new_id(), "recipient": user.id}
        inbox.append(about | row | to_store(keyring, Wording(title, body, stored | own)))
        for channel in channels:
            delivery_id = new_id()
            deliveries.append(
                {
                    "id": delivery_id,
                    "key": delivery_id,
                    "notification_id": row["id"],
                    "owner": owner,
                    "channel": channel.name,
                    "shared_title": public[0] if channel.shared else None,
                    "shared_body": public[1] if channel.shared else None,
                }
            )
    tx.atomic()
    notifications.add(tx, inbox)
    notification_deliveries.add(tx, deliveries)
    enqueue(runtime, tx, [deliverer.entry(each["id"]) for each in deliveries], owner=owner)
    return len(users)


def _plain(data: object) -> dict[str, Any]:
    return plain_object(data, "data", "notification_refused:invalid_data", MAX_DATA_BYTES)
