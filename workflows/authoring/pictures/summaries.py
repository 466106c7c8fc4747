"""What a node does, in a line or a few."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...language.credentials import hidden
from ...language.errors import StepwellError
from ...language.jsondata import shown
from . import words

Config = Mapping[str, Any]
Lines = Iterator[str]

_MALFORMED = (LookupError, TypeError, AttributeError, StepwellError)  # a draft may hold anything


def of_node(type: str, config: Config) -> list[str]:
    config = hidden({"type": type, "config": dict(config)})["config"]
    try:
        return list(_SUMMARIES[type](config) if type in _SUMMARIES else _host(type, config))
    except _MALFORMED:
        return [type, *(f"{key}: {shown(item)}" for key, item in config.items())]


def of_escalation(level: Any, first: bool) -> str:
    try:
        actions = "; ".join(map(_action, level["actions"]))
        return f"{'after' if first else 'then after'} {words.duration(level['after'])}: {actions}"
    except _MALFORMED:
        return "(unfinished)"


def _action(config: Config) -> str:
    match config["type"]:
        case "notify":
            return f"notify {words.parties(config['recipients'])}"
        case "reassign":
            return f"reassign to {words.parties(config['to'])}"
        case "start_workflow":
            return f"start {config['definition']}"
    return str(config["type"])


def _optional(config: Config, key: str, lead: str, spell: Callable[[Any], str] = str) -> Lines:
    if key in config:
        yield f"{lead} {spell(config[key])}"


def _host(type: str, config: Config) -> Lines:
    yield type
    yield from (f"{key}: {words.value(item)}" for key, item in config.items())


def _trigger(config: Config) -> Lines:
    match config["trigger"]:
        case "event":
            yield f"on {config['event']}"
        case "schedule":
            yield f"cron {config['cron']}" if "cron" in config else _preset(config["preset"])
            yield from _optional(config, "timezone", "in")
            if "for_each" in config:
                yield "for each subject"
                yield from _optional(config["for_each"] or {}, "where", "where", words.condition)
        case "webhook":
            yield "on a webhook"
        case kind:
            yield f"{kind} start"
            yield from _optional(config, "form", "with the form")
            if names := [declared["name"] for declared in config.get("inputs", ())]:
                yield f"with {', '.join(names)}"
    yield from _optional(config, "condition", "if", words.condition)


def _preset(preset: Config) -> str:
    if preset["every"] == "minutes":
        return f"every {words.counted(preset['interval'], 'minute')}"
    details = (*_optional(preset, "day", "on day"), *_optional(preset, "at", "at"))
    return " ".join([f"every {preset['every']}", *details])


def _end(config: Config) -> Lines:
    if config.get("status") == "failed":
        yield f"fails: {config['reason']}" if config.get("reason") else "fails"
    yield from _optional(config, "output", "gives", ", ".join)


def _branch(config: Config) -> Lines:
    yield from (f"{case['outcome']}: {words.condition(case['when'])}" for case in config["cases"])


def _delay(config: Config) -> Lines:
    if "for" in config:
        yield f"delay {words.duration(config['for'])}"
    else:
        shift = f" {words.offset(config['offset'])}" if "offset" in config else ""
        yield f"delay until {config.get('until') or config['until_field']}{shift}"


def _wait(config: Config) -> Lines:
    if "event" in config:
        yield f"wait for {config['event']}"
    else:
        yield f"wait until {words.condition(config['condition'])}"
    yield from _optional(config, "where", "where", words.condition)
    yield from _optional(config, "timeout", "at most", words.duration)


def _events(config: Config) -> Lines:
    names = (each if isinstance(each, str) else each["event"] for each in config["events"])
    yield "wait for " + (" or " if config.get("wait_for") == "any" else " and ").join(names)
    yield from _optional(config, "timeout", "at most", words.duration)


def _set_field(config: Config) -> Lines:
    yield f"set {config['field']} to {words.value(config['value'])}"


def _child(config: Config) -> Lines:
    yield f"start {config['definition']}{' and wait' if config.get('wait') else ''}"


def _map(config: Config) -> Lines:
    items = config["items"]
    listed = words.counted(len(items), "item") if isinstance(items, list) else items["ref"]
    yield f"start {config['definition']} for each of {listed}"
    yield from _optional(config, "concurrency", "at most", "{} at a time".format)
    yield from _optional(config, "on_failure", "on a failure,")


def _parallel(config: Config) -> Lines:
    yield "wait for the first of" if config.get("wait_for") == "first" else "wait for all of"
    yield from (f"{name}: {each['definition']}" for name, each in config["branches"].items())
    yield from _optional(config, "on_failure", "on a failure,")


def _approval(config: Config) -> Lines:
    for index, stage in enumerate(config.get("stages") or [config]):
        count = stage.get("quorum", stage.get("required", ""))
        rule = f"{stage.get('rule', 'any')} {count}".strip()
        lead = "then by" if index else "approval by"
        yield f"{lead} {words.parties(stage['approvers'])}{'' if rule == 'any' else f' ({rule})'}"
    yield from _optional(config, "preset", "preset")
    yield from _optional(config, "expires_in", "expires in", words.duration)


_SUMMARIES: dict[str, Callable[[Config], Lines | list[str]]] = {
    "trigger": _trigger,
    "end": _end,
    "condition": lambda config: [words.condition(config["when"])],
    "branch": _branch,
    "loop": lambda config: [f"loop up to {words.counted(config['max'], 'time')}"],
    "delay": _delay,
    "wait": _wait,
    "stepwell.events": _events,
    "set_field": _set_field,
    "start_workflow": _child,
    "stepwell.map": _map,
    "stepwell.task": lambda config: [f"call {config['task']}"],
    "stepwell.emit": lambda config: [f"emit {config['event']}"],
    "stepwell.form": lambda config: [f"form for {words.parties(config['assignees'])}"],
    "stepwell.parallel": _parallel,
    "transition": lambda config: [f"transition {config['transition']}"],
    "approval": _approval,
    "notify": lambda config: [
        f"notify {words.parties(config['recipients'])}",
        f"of {config['notification']}",
    ],
    "webhook": lambda config: [f"webhook {config['event']}", f"to {config['endpoint']}"],
}
