"""The `webhook` node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...engine.runtime import Runtime
from ...language.jsondata import plain, shown
from ...language.names import EVENT_KEY
from ...language.schemas import any_object, closed, of_type, record, shared, text
from ...language.validation import NodeCheck
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.results import Effect, Fail, Result

MAX_EVENT_LENGTH = 100


@dataclass(slots=True)
class QueueWebhook(Effect):
    """Queue one delivery for this visit, then leave by `queued`."""

    endpoint: str
    event: str
    payload: dict[str, Any]


class DeclaredEvents:
    """The events that graphs may send. While there are none, any may be sent."""

    def __init__(self, runtime: Runtime) -> None:
        self.names: set[str] = set()

    def allow(self, event: str) -> bool:
        return not self.names or event in self.names


class WebhookStep(StepType):
    key = "webhook"
    label = "Webhook"
    description = "Queues a signed delivery to one of the owner's endpoints, and goes on."
    group = "action"
    icon = "webhook"
    all_outcomes = ("queued",)
    config_schema = closed(
        {
            "endpoint": {"type": ["string", "integer", "null"], "x-workflows-owner-specific": True},
            "event": {**text(MAX_EVENT_LENGTH), "pattern": EVENT_KEY},
            "payload": {**any_object(), "additionalProperties": shared("value")},
        },
        "endpoint",
        "event",
    )
    config_help: Mapping[str, str] = {
        "endpoint": "One of the owner's endpoints.",
        "event": "The type of the delivery, such as order.shipped.",
        "payload": "Its data.",
    }
    output_schema = record({"delivery": of_type("string")})

    def __init__(self, events: DeclaredEvents) -> None:
        self._events = events

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"webhook {config['event']}"
        yield f"to {config['endpoint']}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.value(config.get("payload"), "payload")
        event = config["event"]
        if not self._events.allow(event):
            message = _undeclared(event) + check.report.near(event, self._events.names)
            check.error("unknown_webhook_event", message, "event", event=event)

    def handle(self, ctx: StepContext) -> Result:
        endpoint, event = ctx.config["endpoint"], ctx.config["event"]
        if endpoint is None:
            return Fail(
                "endpoint_not_found", "the node's endpoint is null; give an endpoint's name"
            )
        if not self._events.allow(event):
            return Fail("invalid_event_type", _undeclared(event))
        payload = plain(ctx.config.get("payload"), "payload", "invalid_value")
        if payload not in (None, []) and not isinstance(payload, dict):
            return Fail("invalid_value", f"payload must be an object, not {shown(payload)}")
        return QueueWebhook(str(endpoint), event, payload or {})


def _undeclared(event: str) -> str:
    return f"{shown(event)} is not among the events given to wf.webhook_events"
