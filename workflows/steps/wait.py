"""A pause until an event comes or a condition holds."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from ..language import words
from ..language.conditions import holds
from ..language.names import EVENT_KEY, MAX_EVENT_KEY
from ..language.schemas import Schema, closed, of_type, record, shared, text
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
    group = "time"
    icon = "hourglass"
    symbol = "pause"
    reads_only_config = True
    only_receives = True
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
    config_help: Mapping[str, str] = {
        "event": "Leaves by received when this event comes.",
        "match": "Only the events about this instance's subject, or any of its owner's.",
        "where": "Filters events; trigger.* reads the event's payload.",
        "condition": "Leaves by met once this holds.",
        "poll": "How often the condition is looked at again.",
        "timeout": "Leaves by timed_out after this long.",
    }
    output_schema = record({}, {"payload": of_type("object")})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        if "event" in config:
            yield f"wait for {config['event']}"
        else:
            yield f"wait until {words.condition(config['condition'])}"
        yield from words.optional(config, "where", "where", words.condition)
        yield from words.optional(config, "timeout", "at most", words.duration)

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
