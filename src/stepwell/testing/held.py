"""Keeping the messages and webhooks that would have left, and stopping HTTP calls."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from stepwell.api.workflows import Workflows
from stepwell.workflows.features.http_calls.step import Calls
from stepwell.workflows.features.notifications.channels import Channels, Message
from stepwell.workflows.features.webhooks_out.sending import Diversion


@dataclass(frozen=True)
class SentMessage:
    channel: str
    name: str  # the notification's
    user: str
    address: str | None
    title: str
    body: str
    data: dict[str, Any]
    owner: str | None
    instance_id: str
    at: datetime


@dataclass(frozen=True)
class SentWebhook:
    endpoint: str
    url: str
    event: str
    payload: dict[str, Any]
    owner: str | None
    instance_id: str
    at: datetime


class Held:
    """The engine does all but the sending itself, and logs each delivery as made."""

    def __init__(self, wf: Workflows) -> None:
        self._wf = wf
        self.messages: list[SentMessage] = []
        self.webhooks: list[SentWebhook] = []

    @contextmanager
    def installed(self) -> Iterator[None]:
        channels, webhooks = self._wf.runtime.feature(Channels), self._wf.runtime.feature(Diversion)
        calls = self._wf.runtime.feature(Calls)
        earlier = channels.divert, webhooks.divert, calls.held
        channels.divert, webhooks.divert, calls.held = self._keep_message, self._keep_webhook, True
        try:
            yield
        finally:
            channels.divert, webhooks.divert, calls.held = earlier

    def _keep_message(self, channel: str, message: Message) -> None:
        self.messages.append(
            SentMessage(
                channel=channel,
                name=message.name,
                user=message.recipient.id,
                address=message.recipient.address,
                title=message.title,
                body=message.body,
                data=message.data,
                owner=message.owner,
                instance_id=message.instance_id,
                at=self._wf.runtime.clock.now(),
            )
        )

    def _keep_webhook(self, delivery_id: str, url: str) -> None:
        delivery = self._wf.endpoints.delivery(delivery_id)
        assert delivery.body is not None
        self.webhooks.append(
            SentWebhook(
                endpoint=delivery.endpoint,
                url=url,
                event=delivery.event,
                payload=json.loads(delivery.body)["data"],
                owner=delivery.owner,
                instance_id=delivery.instance_id,
                at=self._wf.runtime.clock.now(),
            )
        )
