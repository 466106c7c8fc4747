"""Emitting an event from a graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..language.jsondata import plain_object, shown
from ..language.limits import Limits
from ..language.schemas import any_object, array, closed, map_of, of_type, record, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Described, Effect, Result
from .wait import EVENT_KEYS

# App-wide graphs trust the application's events, so a tenant must not be able to forge one.
OWNERS_PREFIX = "custom."


@dataclass(slots=True)
class EmitEvent(Effect):
    """Emit once for this visit, then leave by `next`."""

    event: str
    payload: dict[str, Any]
    about_subject: bool

    def described(self) -> Described:
        return Described(f"Emits {self.event}", {"event": self.event, "payload": self.payload})


class Emit(StepType):
    key = "stepwell.emit"
    label = "Emit"
    description = "Emits an event, which starts and wakes the owner's instances, and goes on."
    group = "action"
    icon = "megaphone"
    reads_only_config = True
    config_schema = closed(
        {
            "event": EVENT_KEYS["event"],
            "payload": {**any_object(), "additionalProperties": shared("value")},
            "subject": {"enum": ["same", None], "default": "same"},
        },
        "event",
    )
    config_help: Mapping[str, str] = {
        "event": "Its key, such as order.packed.",
        "payload": "Its data.",
        "subject": "With null, the event is about no subject.",
    }
    output_schema = record(
        {
            "id": of_type("string"),
            "started": array(of_type("string")),
            "failed": map_of(of_type("string")),
        }
    )

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"emit {config['event']}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.value(config.get("payload"), "payload")
        event = config["event"]
        for prefix in check.graph.lookup.names("emit_prefix") or ():
            if not event.startswith(prefix):
                rule = f"an owner's own graph may emit only events that begin with {shown(prefix)}"
                message = f"{rule}, such as {shown(prefix + event)}"
                check.invalid(message, "event", keyword="pattern", expected=prefix)

    def handle(self, ctx: StepContext) -> Result:
        config, limit = ctx.config, self._limits.max_payload_bytes
        given = None if config.get("payload") == [] else config.get("payload")
        payload = plain_object(given, "payload", "invalid_payload", limit)
        return EmitEvent(config["event"], payload, config.get("subject", "same") == "same")
