"""A pause for a duration, or until a time."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from ..language import words
from ..language.durations import parse_duration
from ..language.errors import StepwellError
from ..language.jsondata import shown
from ..language.schemas import closed, record, shared
from ..language.scope import Scope
from ..language.validation import NodeCheck
from ..language.validation.clauses import UNTYPED
from ..language.values import as_instant, as_time
from .context import StepContext
from .contract import StepType
from .results import Complete, Result, Wait


class Delay(StepType):
    key = "delay"
    label = "Delay"
    description = "Pauses for a duration, until a time, or until the time in a field."
    group = "time"
    icon = "clock"
    symbol = "pause"
    reads_only_config = True
    pure = True
    config_schema = closed(
        {
            "for": shared("duration"),
            "until": {"type": "string", "format": "date-time"},
            "until_field": shared("field"),
            "offset": shared("duration"),
        }
    )
    config_help: Mapping[str, str] = {
        "for": "How long to pause.",
        "until": "An ISO date and time; without an offset, in the graph's zone.",
        "until_field": "A date or datetime field.",
        "offset": "Added to until_field. It may be negative.",
    }
    output_schema = record({"due_at": {"type": "string", "format": "date-time"}})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        if "for" in config:
            yield f"delay {words.duration(config['for'])}"
        else:
            shift = f" {words.offset(config['offset'])}" if "offset" in config else ""
            yield f"delay until {config.get('until') or config['until_field']}{shift}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.exactly_one(config, "for", "until", "until_field")
        if "for" in config:
            check.duration(config["for"], "for")
        if "offset" in config:
            check.duration(config["offset"], "offset", signed=True)
            if "until_field" not in config:
                message = 'offset goes only with "until_field"'
                check.invalid(
                    message, "offset", keyword="dependentRequired", expected="until_field"
                )
        if path := config.get("until_field"):
            field = check.field(path, "until_field")
            if field and field is not UNTYPED and field.type not in ("date", "datetime"):
                message = f"{path} is of the type {field.type}, not date or datetime"
                check.error("invalid_value", message, "until_field", field=path)

    def breaks_cycle(self, config: Mapping[str, Any], outcome: str) -> bool:
        try:
            return outcome == "next" and parse_duration(config.get("for")).nominal > timedelta()
        except StepwellError:
            return False

    def handle(self, ctx: StepContext) -> Result:
        due = _due(ctx.graph_node.config, ctx.scope, ctx.entered_at)
        output = {"due_at": due.astimezone(UTC).isoformat()}
        return Complete("next", output) if due <= ctx.now else Wait(until=due, output=output)


def _due(config: Mapping[str, Any], scope: Scope, entered_at: datetime) -> datetime:
    if "for" in config:
        return scope.after(entered_at, config["for"])
    if "until" in config:
        source, value = "until", as_time(config["until"])
        if isinstance(value, datetime) and value.tzinfo is None:
            value = value.replace(tzinfo=scope.graph.zone)
    else:
        source = config["until_field"]
        value = scope.read(source)
    if value is None or value == "":
        raise StepwellError("delay_field_empty", f"{source} is empty, so the delay has no end")
    start = as_instant(value, scope.graph.zone)
    if start is None:
        raise StepwellError("invalid_value", f"{source} is {shown(value)}, not an ISO date or time")
    return scope.after(start, config.get("offset", "PT0S"))
