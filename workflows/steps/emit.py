"""Emitting an event from a graph."""

from dataclasses import dataclass
from typing import Any

from ..language.jsondata import plain_object
from ..language.limits import Limits
from ..language.schemas import any_object, closed, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Described, Effect, Result
from .wait import EVENT_KEYS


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
    config_schema = closed(
        {
            "event": EVENT_KEYS["event"],
            "payload": {**any_object(), "additionalProperties": shared("value")},
            "subject": {"enum": ["same", None], "default": "same"},
        },
        "event",
    )

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.value(config.get("payload"), "payload")

    def handle(self, ctx: StepContext) -> Result:
        config, limit = ctx.config, self._limits.max_payload_bytes
        given = None if config.get("payload") == [] else config.get("payload")
        payload = plain_object(given, "payload", "invalid_payload", limit)
        return EmitEvent(config["event"], payload, config.get("subject", "same") == "same")
