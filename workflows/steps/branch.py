"""A choice among named cases."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.conditions import holds
from ..language.names import OUTCOME
from ..language.schemas import array, closed, record, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Complete, Result

_OUTCOME = {"type": "string", "pattern": OUTCOME}
_CASE = closed({"outcome": _OUTCOME, "when": shared("condition")}, "outcome", "when")


class Branch(StepType):
    key = "branch"
    label = "Branch"
    description = "Leaves by the first case that holds, or else by the default."
    group = "logic"
    icon = "git-branch"
    symbol = "choice"
    reads_only_config = True
    pure = True
    can_fail = False
    all_outcomes = ()
    outcomes_vary = True
    config_schema = closed({"cases": array(_CASE, 1, 50), "default": _OUTCOME}, "cases", "default")
    config_help: Mapping[str, str] = {
        "cases": "Tried in order. Each outcome needs an edge.",
        "default": "The outcome if no case holds.",
    }
    output_schema = record({})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        for case in config["cases"]:
            yield f"{case['outcome']}: {words.condition(case['when'])}"

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        names = [case["outcome"] for case in config["cases"]]
        return tuple(dict.fromkeys([*names, config["default"]]))

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        taken = {config["default"]: "the default"}
        for index, case in enumerate(config["cases"]):
            name = case["outcome"]
            if name in taken:
                message = f'"{name}" is also the outcome of {taken[name]}'
                check.invalid(message, "cases", index, "outcome", keyword="uniqueItems")
            taken.setdefault(name, "an earlier case")
            check.condition(case["when"], "cases", index, "when")

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        for case in config["cases"]:
            if holds(case["when"], ctx.scope):
                return Complete(case["outcome"])
        return Complete(config["default"])
