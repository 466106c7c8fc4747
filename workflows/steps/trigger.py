"""The node at which an instance starts."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.cron import parse_cron, preset_cron
from ..language.errors import StepwellError
from ..language.fields import FIELD_TYPES
from ..language.jsondata import shown
from ..language.names import EVENT_KEY, MAX_EVENT_KEY, NAME
from ..language.schemas import Schema, array, closed, integer, of_type, record, shared, text
from ..language.validation import NodeCheck
from ..language.values import is_reference
from .context import StepContext
from .contract import StepType
from .results import Complete, Result, Wait


def _matching(pattern: str, description: str) -> Schema:
    return {"type": "string", "pattern": pattern, "description": description}


_INPUT: dict[str, Schema] = {
    "name": {"type": "string", "pattern": NAME},
    "type": {"enum": list(FIELD_TYPES)},
    "label": text(200, 0),
    "required": {"type": "boolean", "default": False},
    "options": array({"type": ["string", "integer"]}),
    "rules": array(
        _matching(
            r"^((min|max):[0-9]{1,9}|email|url)$", "email, url, or min:N or max:N with N whole"
        )
    ),
}
_PRESET = {
    "every": {"enum": ["minutes", "hour", "day", "weekday", "week", "month"]},
    "at": _matching(r"^([01][0-9]|2[0-3]):[0-5][0-9]$", "HH:MM, from 00:00 to 23:59"),
    "day": integer(0, 31),
    "interval": integer(1, 59),
}
_KEY_SOURCE = _matching(
    r"^(header:[A-Za-z0-9-]{1,100}|payload:[A-Za-z0-9_.]{1,200})$",
    "header:<Name> or payload:<dotted.path>",
)
_MAX_ENDPOINT = 255
_SUBJECT_LOOKUP = {"lookup": {"type": "string", "pattern": NAME}, "value": shared("value")}


class Trigger(StepType):
    key = "trigger"
    label = "Trigger"
    description = "Starts an instance: by hand, on an event, on a schedule or from a webhook."
    group = "ends"
    icon = "zap"
    symbol = "trigger"
    reads_only_config = True
    pure = True
    can_fail = False
    config_schema = closed(
        {
            "trigger": {"enum": ["manual", "event", "schedule", "webhook"]},
            "condition": shared("condition"),
            "inputs": array(closed(_INPUT, "name", "type"), 0, 50),
            "form": text(100),
            "event": {**text(MAX_EVENT_KEY), "pattern": EVENT_KEY},
            "cron": {"type": "string"},
            "preset": closed(_PRESET, "every"),
            "timezone": {"type": "string"},
            "missed": {"enum": ["latest", "all", "none"], "default": "latest"},
            "for_each": closed({"where": shared("condition"), "limit": integer(1)}),
            "idempotency": closed({"from": _KEY_SOURCE}, "from"),
            "subject": closed(_SUBJECT_LOOKUP, "lookup", "value"),
            "endpoint": {"type": ["string", "integer", "null"], "x-workflows-owner-specific": True},
        },
        "trigger",
    )
    config_help: Mapping[str, str] = {
        "trigger": "What starts an instance.",
        "condition": "A start is skipped unless this holds.",
        "inputs": "For manual: what a start may pass, read as input.<name>.",
        "form": "For manual: a registered form that checks the input.",
        "event": "For event: its key, such as order.placed.",
        "cron": 'For schedule: five fields, such as "0 2 * * *".',
        "preset": "For schedule: in place of cron.",
        "timezone": "For schedule: an IANA name, in place of the graph's.",
        "missed": "For schedule: which slots run after an outage.",
        "for_each": "For schedule: one instance for each subject that matches.",
        "idempotency": "For webhook: where a delivery's unique id is.",
        "subject": "For webhook: the field by which the subject is found, and its value.",
        "endpoint": "For webhook: the endpoint whose deliveries start it.",
    }
    output_schema = record({"input": of_type("object"), "trigger": of_type("object")})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        match config["trigger"]:
            case "event":
                yield f"on {config['event']}"
            case "schedule":
                yield f"cron {config['cron']}" if "cron" in config else _every(config["preset"])
                yield from words.optional(config, "timezone", "in")
                if "for_each" in config:
                    yield "for each subject"
                    chosen = config["for_each"] or {}
                    yield from words.optional(chosen, "where", "where", words.condition)
            case "webhook":
                yield "on a webhook"
            case kind:
                yield f"{kind} start"
                yield from words.optional(config, "form", "with the form")
                if names := [declared["name"] for declared in config.get("inputs", ())]:
                    yield f"with {', '.join(names)}"
        yield from words.optional(config, "condition", "if", words.condition)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        _KIND_CHECKS[config["trigger"]](config, check)
        if "condition" in config:
            check.condition(config["condition"], "condition")

    def handle(self, ctx: StepContext) -> Result:
        return Wait(turn=True) if ctx.scope.graph.one_per_subject == "queue" else Complete()

    def resume(self, ctx: StepContext) -> Result:
        return Complete()


def _every(preset: Mapping[str, Any]) -> str:
    if preset["every"] == "minutes":
        return f"every {words.counted(preset['interval'], 'minute')}"
    details = (*words.optional(preset, "day", "on day"), *words.optional(preset, "at", "at"))
    return " ".join([f"every {preset['every']}", *details])


def _check_manual(config: dict[str, Any], check: NodeCheck) -> None:
    names = [declared["name"] for declared in config.get("inputs", ())]
    for index, name in enumerate(names):
        if name in names[:index]:
            message = f'an earlier input has the name "{name}"'
            check.invalid(message, "inputs", index, "name", keyword="uniqueItems")
    if "form" in config and check.graph.lookup.names("form") is not None:
        check.known("form", config["form"], "form")
    elif "form" in config:
        message = 'no form is registered; register one with wf.form, or declare "inputs"'
        check.error("adapter_missing", message, "form", type="trigger", package="forms")


def _check_event(config: dict[str, Any], check: NodeCheck) -> None:
    if "event" not in config:
        check.invalid('an event trigger needs "event"', keyword="required", expected="event")


def _check_schedule(config: dict[str, Any], check: NodeCheck) -> None:
    if ("cron" in config) == ("preset" in config):
        message = 'a schedule needs exactly one of "cron" and "preset"'
        check.error("invalid_cron", message, token=None)
    else:
        try:
            parse_cron(config["cron"] if "cron" in config else preset_cron(config["preset"]))
        except StepwellError as fault:
            if "cron" in config:
                check.invalid(fault.message, "cron", keyword="format", expected="cron")
            else:
                check.error("invalid_cron", fault.message, "preset", **fault.details)
    if "timezone" in config:
        check.timezone(config["timezone"], "timezone")
    if "for_each" not in config:
        if check.graph.subject_type is not None:
            message = 'a schedule with a subject type needs "for_each" to choose its subjects'
            check.invalid(message, keyword="required", expected="for_each")
    elif check.graph.subject_type is None:
        message = "for_each needs a definition with a subject type"
        check.invalid(message, "for_each", keyword="subject_type")
    elif "where" in config["for_each"]:
        check.condition(config["for_each"]["where"], "for_each", "where")


def _check_webhook(config: dict[str, Any], check: NodeCheck) -> None:
    if "endpoint" in config:
        _check_endpoint(config["endpoint"], check)
    elif "idempotency" not in config:
        message = 'a webhook trigger needs "idempotency", as in {"from": "header:X-Delivery-Id"}'
        check.invalid(message, keyword="required", expected="idempotency")
    if subject := config.get("subject"):
        check.field(f"subject.{subject['lookup']}", "subject", "lookup")
        value = subject["value"]
        root, _, path = (value.get("ref", "") if is_reference(value) else "").partition(".")
        if root != "payload" or not path:
            message = f'must be {{"ref": "payload.<path>"}}, not {shown(value)}'
            check.invalid(message, "subject", "value", keyword="format", expected="payload.<path>")


def _check_endpoint(endpoint: str | int | None, check: NodeCheck) -> None:
    holders = check.graph.lookup.names("trigger_endpoint")  # each with its definition's key
    if not isinstance(holders, Mapping):
        message = "an endpoint needs a webhooks adapter, and none is registered"
        check.error("adapter_missing", message, "endpoint", type="trigger", package="webhooks")
    elif endpoint is None:
        return
    elif not 0 < len(str(endpoint)) <= _MAX_ENDPOINT:
        message = f"must have 1 to {_MAX_ENDPOINT} characters, or be null"
        check.invalid(message, "endpoint", keyword="maxLength", expected=_MAX_ENDPOINT)
    elif (holder := holders.get(str(endpoint))) not in (None, check.graph.key):
        message = f"the active definition {holder} has the endpoint {shown(endpoint)}"
        check.error(
            "webhook_endpoint_taken", message, "endpoint", endpoint=endpoint, definition=holder
        )


_KIND_CHECKS = {
    "manual": _check_manual,
    "event": _check_event,
    "schedule": _check_schedule,
    "webhook": _check_webhook,
}
