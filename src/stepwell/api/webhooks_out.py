"""`wf.endpoints`: where `webhook` nodes deliver to, and the log of what they sent."""

from collections.abc import Collection
from datetime import timedelta
from types import EllipsisType
from typing import Any

from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.keyring import Keyring
from stepwell.workflows.features.delivery.queries import destinations
from stepwell.workflows.features.delivery.secrets import check_overlap, new_secret
from stepwell.workflows.features.webhooks_out import arguments, queueing, views
from stepwell.workflows.features.webhooks_out.guard import check_url
from stepwell.workflows.features.webhooks_out.queries import deliveries as webhook_deliveries
from stepwell.workflows.features.webhooks_out.queries import endpoints
from stepwell.workflows.features.webhooks_out.sending import deliverer, destination_of
from stepwell.workflows.features.webhooks_out.step import DeclaredEvents
from stepwell.workflows.features.webhooks_out.views import (
    DeliveryStatus,
    Endpoint,
    EndpointWithSecret,
    WebhookDelivery,
)
from stepwell.workflows.language.arguments import identifier, optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown
from stepwell.workflows.store.keys import new_id

from .arguments import check_status, page_size
from .tenancy import Scoped


class Endpoints(Scoped):
    """Without an owner, a name means an endpoint for the instances that have none."""

    def create(
        self,
        name: str | int,
        url: str,
        *,
        events: Collection[str] | None = None,
        enabled: bool = True,
        owner: object = None,
        session: Caller = None,
    ) -> EndpointWithSecret:
        """Only this call and `rotate` give the secret. Without `events`, it takes every event."""
        key = {"owner": self._owner(owner), "name": arguments.new_name(name)}
        values = self._checked(url, events, enabled)
        with self.runtime.transaction(session) as tx:
            values |= self._encrypted(tx, url=url, secret=new_secret())
            row = endpoints.add(tx, id=new_id(), **key, **values)
        if row is None:
            raise StepwellError("endpoint_exists", f'there is already an endpoint "{name}"')
        return views.with_secret(self._keyring, row)

    def get(self, name: str | int, *, owner: object = None) -> Endpoint:
        key = self._key(owner, name)
        with self.runtime.transaction() as tx:
            return views.endpoint_view(self._keyring, _found(endpoints.find(tx, *key), key))

    def update(
        self,
        name: str | int,
        *,
        url: str | EllipsisType = ...,
        events: Collection[str] | EllipsisType | None = ...,
        enabled: bool | EllipsisType = ...,
        owner: object = None,
        session: Caller = None,
    ) -> Endpoint:
        """Change what is given. Deliveries that are pending go to the new URL."""
        key, values = self._key(owner, name), self._checked(url, events, enabled)
        with self.runtime.transaction(session) as tx:
            tx.atomic()  # so that nothing changes if the result cannot be decrypted
            if url is not ...:
                values |= self._encrypted(tx, url=url)
            row = endpoints.change(tx, *key, **values) if values else endpoints.find(tx, *key)
            return views.endpoint_view(self._keyring, _found(row, key))

    def rotate(
        self,
        name: str | int,
        *,
        overlap: timedelta = timedelta(days=1),
        owner: object = None,
        session: Caller = None,
    ) -> EndpointWithSecret:
        """Make a new secret. The one that it replaces signs as well, until `overlap` has passed."""
        key = self._key(owner, name)
        check_overlap(overlap)
        with self.runtime.transaction(session) as tx:
            fresh = self._encrypted(tx, secret=new_secret())
            row = endpoints.rotate(tx, *key, **fresh, overlap_until=tx.now() + overlap)
        return views.with_secret(self._keyring, _found(row, key))

    def delete(self, name: str | int, *, owner: object = None, session: Caller = None) -> None:
        """Delete it with its log and its pending deliveries."""
        key = self._key(owner, name)
        with self.runtime.transaction(session) as tx:
            tx.atomic()
            destinations.remove(tx, destination_of(_found(endpoints.find(tx, *key), key).id))
            if not endpoints.remove(tx, *key):
                raise queueing.not_found(*key)

    def delivery(self, delivery_id: str) -> WebhookDelivery:
        """One delivery, with its attempts and its body."""
        with self.runtime.transaction() as tx:
            return views.delivery_views(tx, [self._delivery(tx, delivery_id)], bodies=True)[0]

    def deliveries(
        self,
        endpoint: str | int | None = None,
        *,
        status: str | None = None,
        instance: str | None = None,
        owner: object = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[WebhookDelivery]:
        """Newest first. For the next page, pass the last one's id as `before`."""
        check_status(status, tuple(DeliveryStatus))
        given = {
            "owner": self._owner(owner),
            "status": optional(status, "status"),
            "instance_id": optional(instance, "instance").lower(),
        }
        equal = {column: value for column, value in given.items() if value}
        start, most = optional(before, "before").lower() or None, page_size(limit)
        with self.runtime.transaction() as tx:
            if endpoint is not None:
                key = self._key(owner, endpoint)
                equal["endpoint_id"] = _found(endpoints.find(tx, *key), key).id
                equal.pop("owner", None)  # implied, and its index is the worse one
            return views.delivery_views(tx, webhook_deliveries.find(tx, equal, start, most))

    def resend(self, delivery_id: str, *, session: Caller = None) -> None:
        """Send the same body under the same id now, whatever its status, with all its retries."""
        with self.runtime.transaction(session) as tx:
            tx.atomic()
            row = self._delivery(tx, delivery_id)
            if row.disabled_reason:
                raise queueing.disabled(row.endpoint)
            turn = webhook_deliveries.restart(tx, row.id)
            if turn is None:
                raise queueing.not_found(row.owner, row.endpoint)
            deliverer.schedule(self.runtime, tx, row.owner, row.id, turn)

    def list(
        self, *, owner: object = None, after: str | None = None, limit: int = 100
    ) -> list[Endpoint]:
        """By name. For the next page, pass the last one's name as `after`."""
        wanted = self._owner(owner), optional(after, "after"), page_size(limit)
        with self.runtime.transaction() as tx:
            return [views.endpoint_view(self._keyring, row) for row in endpoints.page(tx, *wanted)]

    @property
    def _keyring(self) -> Keyring:
        return self.runtime.feature(Keyring)

    def _encrypted(self, tx: Transaction, **secrets: str) -> dict[str, str]:
        self._keyring.require(tx, "an endpoint's secret or URL")
        return {name: self._keyring.encrypt(value) for name, value in secrets.items()}

    def _key(self, owner: object, name: object) -> tuple[str, str]:
        return self._owner(owner), identifier(name, "name")

    def _checked(self, url: object, events: object, enabled: object) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if url is not ...:
            check_url(url, self.runtime.settings.allowed_networks)
        if events is not ...:
            values["events"] = arguments.subscriptions(events, self.runtime.feature(DeclaredEvents))
        if enabled is not ...:
            values["disabled_reason"] = arguments.disabled_reason(enabled)
        return values

    def _delivery(self, tx: Transaction, delivery_id: object) -> webhook_deliveries.ListedDelivery:
        equal = {"id": identifier(delivery_id, "id").lower()}
        if self._tenant:
            equal["owner"] = self._tenant
        for row in webhook_deliveries.find(tx, equal):
            return row
        raise StepwellError("unknown_delivery", f"there is no delivery {shown(delivery_id)}")


class EndpointSetup(Scoped):
    def webhook_events(self, *events: str) -> None:
        """Let graphs send, and endpoints subscribe to, only these events. Calls add up."""
        self.runtime.feature(DeclaredEvents).names |= set(map(arguments.event_key, events))


def _found(row: endpoints.StoredEndpoint | None, key: tuple[str, str]) -> endpoints.StoredEndpoint:
    if row is None:
        raise queueing.not_found(*key)
    return row
