"""A pause until any, or all, of several events have come."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.schemas import array, closed, map_of, of_type, record, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Complete, Result, Wait
from .wait import EVENT_KEYS

MAX_EVENTS = 20


class Events(StepType):
    key = "stepwell.events"
    label = "Wait for events"
    description = "Pauses until any or all of several events have come, or until a timeout."
    group = "time"
    icon = "hourglass"
    symbol = "pause"
    reads_only_config = True
    only_receives = True
    pure = True
    takes_escalations = True
    all_outcomes = ("received", "timed_out")
    outcomes_vary = True
    config_schema = closed(
        {
            "events": array(
                {
                    "anyOf": [EVENT_KEYS["event"], closed(EVENT_KEYS, "event")],
                    "description": 'an event key, or {"event": key} with "match" and "where"',
                },
                1,
                MAX_EVENTS,
            ),
            "wait_for": {"enum": ["all", "any"], "default": "all"},
            "timeout": shared("duration"),
        },
        "events",
    )
    config_help: Mapping[str, str] = {
        "wait_for": "Leaves by received once all have come, or any one.",
        "timeout": "Leaves by timed_out after this long.",
    }
    output_schema = record(
        {"received": array(of_type("string")), "payloads": map_of(of_type("object"))},
        {"event": of_type("string"), "payload": of_type("object")},
    )

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        joint = " or " if config.get("wait_for") == "any" else " and "
        yield f"wait for {joint.join(self.events(config))}"
        yield from words.optional(config, "timeout", "at most", words.duration)

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        return self.all_outcomes if "timeout" in config else ("received",)

    def events(self, config: Mapping[str, Any]) -> list[str]:
        return [each["event"] for each in _entries(config)]

    def payloads(self, config: Mapping[str, Any]) -> int:
        return len(config["events"]) + 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        seen = set()
        for index, entry in enumerate(_entries(config)):
            if (name := _name(entry["event"])) in seen:
                message = f"an earlier event is called {name} too"
                check.invalid(message, "events", index, keyword="uniqueItems")
            seen.add(name)
            if "where" in entry:
                check.condition(entry["where"], "events", index, "where")
        if "timeout" in config:
            check.duration(config["timeout"], "timeout")

    def handle(self, ctx: StepContext) -> Result:
        return _wait_for_the_rest(ctx, {"received": [], "payloads": {}, **ctx.earlier_output})

    def resume(self, ctx: StepContext) -> Result:
        signal, earlier = ctx.signal, ctx.earlier_output
        if signal is None or signal.event is None:
            return self.default_resume(ctx)
        output = {
            "event": signal.event,
            "payload": signal.payload,
            "received": [*earlier["received"], signal.event],
            "payloads": earlier["payloads"] | {_name(signal.event): signal.payload},
        }
        return _wait_for_the_rest(ctx, output)


def _name(event: str) -> str:
    """Its key in `payloads`, which a dotted path must be able to name."""
    return event.replace(".", "_")


def _entries(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"event": each} if isinstance(each, str) else each for each in config["events"]]


def _wait_for_the_rest(ctx: StepContext, output: dict[str, Any]) -> Result:
    config = ctx.graph_node.config
    missing = [Wait(**each) for each in _entries(config) if each["event"] not in output["received"]]
    enough = config.get("wait_for") == "any" and len(missing) < len(config["events"])
    if enough or not missing:
        return Complete("received", output)
    wait, timeout = missing[0], config.get("timeout")
    wait.others, wait.output = tuple(missing[1:]), output
    wait.timeout_at = timeout and ctx.scope.after(ctx.entered_at, timeout)
    return wait
