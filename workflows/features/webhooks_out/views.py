"""Endpoints and deliveries as callers see them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from ...db.transaction import Transaction
from ...engine.keyring import Keyring
from .queries import deliveries
from .queries.deliveries import ListedDelivery, LoggedAttempt
from .queries.endpoints import StoredEndpoint


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


@dataclass(frozen=True)
class Endpoint:
    name: str
    owner: str | None
    url: str = field(repr=False)
    events: list[str] | None  # None: every event
    enabled: bool
    disabled_reason: str | None  # "manual", "gone" after a 410, or "key_lost"
    overlap_until: datetime | None  # when the secret before the last rotation stops signing
    created_at: datetime


@dataclass(frozen=True)
class EndpointWithSecret(Endpoint):
    secret: str = field(repr=False)


@dataclass(frozen=True)
class WebhookAttempt:
    number: int
    at: datetime
    duration_ms: int
    status: int | None  # of HTTP; None without a reply
    reply: str | None  # the beginning of its body
    error: str | None  # a code; None on success
    message: str | None


@dataclass(frozen=True)
class WebhookDelivery:
    id: str  # sent as `webhook-id`
    endpoint: str
    owner: str | None
    event: str
    instance_id: str
    node: str
    status: DeliveryStatus
    created_at: datetime
    next_attempt_at: datetime | None
    attempts: list[WebhookAttempt]
    body: str | None  # None in lists


def endpoint_view(keyring: Keyring, row: StoredEndpoint) -> Endpoint:
    return Endpoint(
        name=row.name,
        owner=row.owner or None,
        url=keyring.decrypt(row.url),
        events=row.events,
        enabled=row.disabled_reason is None,
        disabled_reason=row.disabled_reason,
        overlap_until=row.overlap_until,
        created_at=row.created_at,
    )


def with_secret(keyring: Keyring, row: StoredEndpoint) -> EndpointWithSecret:
    secret = keyring.decrypt(row.secret)
    return EndpointWithSecret(**vars(endpoint_view(keyring, row)), secret=secret)


def _attempt_view(row: LoggedAttempt) -> WebhookAttempt:
    return WebhookAttempt(
        row.number, row.at, row.duration_ms, row.status, row.reply, row.error, row.message
    )


def delivery_views(
    tx: Transaction, rows: Sequence[ListedDelivery], *, bodies: bool = False
) -> list[WebhookDelivery]:
    attempts = defaultdict(list)
    for each in deliveries.attempts_of(tx, [row.id for row in rows]):
        attempts[each.delivery_id].append(_attempt_view(each))
    return [
        WebhookDelivery(
            id=row.id,
            endpoint=row.endpoint,
            owner=row.owner or None,
            event=row.event,
            instance_id=row.instance_id,
            node=row.node,
            status=DeliveryStatus(row.status),
            created_at=row.created_at,
            next_attempt_at=row.next_attempt_at,
            attempts=attempts[row.id],
            body=deliveries.body(tx, row.id) if bodies else None,
        )
        for row in rows
    ]
