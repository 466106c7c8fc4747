"""A pause until an event comes or a condition holds."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ..language.conditions import holds
from ..language.names import EVENT_KEY, MAX_EVENT_KEY
from ..language.schemas import Schema, closed, shared, text
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Complete, Result, Wait

DEFAULT_POLL = "PT15M"
SHORTEST_POLL = timedelta(seconds=60)
EVENT_KEYS: dict[str, Schema] = {
    "event": {**text(MAX_EVENT_KEY), "pattern": EVENT_KEY},
    "match": {"enum": ["subject", "any"], "default": "subject"},
    "where": shared("condition"),
}


class WaitStep(StepType):
    key = "wait"
    label = "Wait"
    description = "Pauses until an event comes or a condition holds, or until a timeout."
    pure = True
    takes_escalations = True
    all_outcomes = ("received", "met", "timed_out")
    outcomes_vary = True
    config_schema = closed(
        {
            **EVENT_KEYS,
            "condition": shared("condition"),
            "poll": {**shared("duration"), "default": DEFAULT_POLL},
            "timeout": shared("duration"),
        }
    )

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        main = "met" if "condition" in config and "event" not in config else "received"
        return (main, "timed_out") if "timeout" in config else (main,)

    def events(self, config: Mapping[str, Any]) -> list[str]:
        return [config["event"]] if "event" in config else []

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.exactly_one(config, "event", "condition")
        for key in ("where", "condition"):
            if key in config:
                check.condition(config[key], key)
        if "where" in config and "event" not in config:
            message = 'where filters events, so it goes only with "event"'
            check.invalid(message, "where", keyword="dependentRequired", expected="event")
        if "timeout" in config:
            check.duration(config["timeout"], "timeout")
        poll = check.duration(config["poll"], "poll") if "poll" in config else None
        if poll and (poll.business or poll.nominal < SHORTEST_POLL):
            message = "must be at least 60 seconds, and not in business time"
            check.invalid(message, "poll", keyword="minimum", expected=SHORTEST_POLL.seconds)

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        if "condition" in config and holds(config["condition"], ctx.scope):
            return Complete("met")
        timeout = config.get("timeout")
        return Wait(
            event=config.get("event"),
            match=config.get("match", "subject"),
            where=config.get("where"),
            condition=config.get("condition"),
            poll=config.get("poll", DEFAULT_POLL),
            timeout_at=timeout and ctx.scope.after(ctx.entered_at, timeout),
        )

    def resume(self, ctx: StepContext) -> Result:
        if ctx.signal and ctx.signal.kind == "condition":
            return Complete("met")
        return self.default_resume(ctx)
