"""The step types `stepwell.map` and `stepwell.parallel`."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...language import words
from ...language.fields import FIELD_TYPES
from ...language.jsondata import shown
from ...language.names import IN_WORDS, NAME, spelled
from ...language.schemas import Schema, array, closed, integer, of_type, record, shared
from ...language.validation import NodeCheck
from ...language.values import is_reference
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.results import Complete, Result
from ...steps.start_workflow import CHILD_KEYS, check_child, child_of
from .tables import Plan
from .visits import CloseFan, OpenFan

CONCURRENCY, MAX_CONCURRENCY = 10, 1000
MAX_BRANCHES = 50

_OFFERED = ("item", "index")
_SCALARS = FIELD_TYPES.keys() - {"list"}
_ON_FAILURE = {"enum": ["stop", "continue"]}


def _gathered(results: str, child: dict[str, Schema]) -> dict[str, Schema]:
    """The keys that `results.output` gives. `child` says which one a failure is about."""
    why = {"code": of_type("string"), "message": of_type("string")}
    return {
        "results": of_type(results, "null"),
        "truncated": of_type("boolean"),
        "count": integer(0),
        "completed": integer(0),
        "failed": integer(0),
        "failures": array(record({**child, "instance": of_type("string", "null"), **why})),
    }


class _FanOut(StepType):
    reads_only_config = True
    only_receives = True
    all_outcomes = ("completed", "failed")
    takes_escalations = True
    has_cancel = True
    pure_resume = True
    watch_loads_subject = True

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def resume(self, ctx: StepContext) -> Result:
        if ctx.signal is None or ctx.signal.kind != "child":
            return self.default_resume(ctx)
        return Complete(**ctx.signal.payload)

    def cancel(self, ctx: StepContext) -> CloseFan:
        return CloseFan()


class Map(_FanOut):
    key = "stepwell.map"
    label = "For each item"
    description = "Starts a child for each item of a list, some at a time, and gathers the results."
    group = "action"
    icon = "layers"
    symbol = "child"
    config_schema = closed(
        {
            **CHILD_KEYS,
            "subject": {
                **CHILD_KEYS["subject"],
                "anyOf": [{"const": "item"}, *CHILD_KEYS["subject"]["anyOf"]],
                "description": '"same", "item", null or {"field": path}',
            },
            "items": shared("value"),
            "concurrency": {**integer(1, MAX_CONCURRENCY), "default": CONCURRENCY},
            "on_failure": {**_ON_FAILURE, "default": "stop"},
        },
        "definition",
        "items",
    )
    config_help: Mapping[str, str] = {
        "definition": "Started for each item, with the inputs item and index.",
        "items": "A list, or a reference to one.",
        "concurrency": "How many children may be active at once.",
        "on_failure": "Whether a child that fails stops the others.",
    }
    output_schema = record(_gathered("array", {"index": integer(0)}))

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        items = config["items"]
        listed = words.counted(len(items), "item") if isinstance(items, list) else items["ref"]
        yield f"start {config['definition']} for each of {listed}"
        yield from words.optional(config, "concurrency", "at most", "{} at a time".format)
        yield from words.optional(config, "on_failure", "on a failure,")

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_child(config, check, awaited=True, offered=_OFFERED)
        for name in (each for each in _OFFERED if each in config.get("input", ())):
            check.invalid(f"the map gives each child its {name}", "input", name, keyword="not")
        items = config["items"]
        if isinstance(items, list):
            check.value(items, "items")
        elif not (is_reference(items) and "ref" in items):
            message = f'must be a list or {{"ref": path}}, not {shown(items)}'
            check.invalid(message, "items", keyword="type", expected="array")
        elif (field := check.field(items["ref"], "items", "ref")) and field.type in _SCALARS:
            message = f"{items['ref']} is of the type {field.type}, not a list"
            check.error("invalid_value", message, "items", "ref", field=items["ref"])

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        item_is_subject = config.get("subject") == "item"
        plan = Plan(
            [child_of(config | {"subject": None} if item_is_subject else config, ctx, wait=True)],
            int(config.get("concurrency", CONCURRENCY)),
            stop_on_failure=config.get("on_failure") != "continue",
            item_is_subject=item_is_subject,
        )
        return OpenFan(plan, ctx.resolve(config["items"]))


class Parallel(_FanOut):
    key = "stepwell.parallel"
    label = "In parallel"
    description = "Starts a child for each named branch, and waits for all or for the first."
    group = "action"
    icon = "columns-3"
    symbol = "child"
    config_schema = closed(
        {
            "branches": {
                "type": "object",
                "additionalProperties": closed(CHILD_KEYS, "definition"),
                "minProperties": 1,
                "maxProperties": MAX_BRANCHES,
            },
            "wait_for": {"enum": ["all", "first"], "default": "all"},
            "on_failure": {**_ON_FAILURE, "description": "stop for all, and continue for first."},
        },
        "branches",
    )
    config_help: Mapping[str, str] = {
        "branches": "The child to start, by the branch's name.",
        "wait_for": "All the branches, or the first to complete.",
    }
    output_schema = record(
        _gathered("object", {"name": of_type("string")}), {"first": of_type("string", "null")}
    )

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield "wait for the first of" if config.get("wait_for") == "first" else "wait for all of"
        yield from (f"{name}: {each['definition']}" for name, each in config["branches"].items())
        yield from words.optional(config, "on_failure", "on a failure,")

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        for name, branch in config["branches"].items():
            if not spelled(name, NAME):
                message = f"a branch's name is {IN_WORDS[NAME]}, not {shown(name)}"
                check.invalid(message, "branches", name, keyword="pattern", expected=NAME)
            check_child(branch, check.at("branches", name), awaited=True)

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        branches, first = config["branches"], config.get("wait_for") == "first"
        plan = Plan(
            [child_of(branch, ctx, wait=True) for branch in branches.values()],
            len(branches),
            stop_on_failure=config.get("on_failure", "continue" if first else "stop") == "stop",
            names=list(branches),
            first_wins=first,
        )
        return OpenFan(plan, [None] * len(branches))
