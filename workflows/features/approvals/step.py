"""The `approval` step type and the `reassign` escalation action."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from ...engine.runtime import Runtime
from ...language import words
from ...language.schemas import array, closed, of_type, record, shared
from ...language.validation import NodeCheck
from ...steps.context import StepContext
from ...steps.contract import EscalationAction, StepType
from ...steps.results import Complete, Fail, Result
from . import visits
from .config import SCHEMA, Presets, check_config
from .kinds import APPROVAL


class RoundStep(StepType):
    """A step that waits for a round."""

    takes_escalations = True
    has_cancel = True
    pure_resume = True

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def cancel(self, ctx: StepContext) -> visits.CloseRound:
        return visits.CloseRound()

    @staticmethod
    def expiry(ctx: StepContext) -> datetime | None:
        config = ctx.graph_node.config
        return ctx.scope.after(ctx.now, config["expires_in"]) if "expires_in" in config else None


class ApprovalStep(RoundStep):
    key = "approval"
    label = "Approval"
    description = "Asks people to approve or reject, at once or in stages."
    group = "people"
    icon = "user-check"
    symbol = "people"
    all_outcomes = ("approved", "rejected", "expired", "cancelled")
    optional_outcomes = ("cancelled",)
    config_schema = SCHEMA
    config_help: Mapping[str, str] = {
        "rule": "How the decisions are counted.",
        "quorum": "How many approvals, or how much weight, the rule asks for.",
        "stages": "Groups of approvers who are asked one after another.",
        "preset": "A registered pipeline of stages.",
        "continue_on_rejection": "Goes on to the next stage after a rejected one.",
        "expires_in": "Leaves by expired after this long.",
        "exclude": "Those who may never approve, such as the requester.",
    }
    output_schema = record(
        {
            "request_id": of_type("string"),
            "expires_at": {"type": ["string", "null"], "format": "date-time"},
            "rounds": array(of_type("string")),
        }
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._presets = runtime.feature(Presets)

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        for index, stage in enumerate(config.get("stages") or [config]):
            count = stage.get("quorum", stage.get("required", ""))
            rule = f"{stage.get('rule', 'any')} {count}".strip()
            asked = f"{'then' if index else 'approval'} by {words.parties(stage['approvers'])}"
            yield asked if rule == "any" else f"{asked} ({rule})"
        yield from words.optional(config, "preset", "preset")
        yield from words.optional(config, "expires_in", "expires in", words.duration)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_config(config, check, self._presets)

    def handle(self, ctx: StepContext) -> Result:
        return visits.OpenRound(self._presets.staged(ctx.graph_node.config), self.expiry(ctx))

    def resume(self, ctx: StepContext) -> Result:
        round = visits.settled(self._runtime, ctx)
        if round is None:
            return visits.missing(APPROVAL)
        if round.row.status == "pending":
            return visits.wait(round)
        if round.row.status == "cancelled" and "cancelled" not in ctx.graph_node.edges:
            message = f'approval {round.row.id} was cancelled, and there is no "cancelled" edge'
            return Fail("approval_cancelled", message)
        with self._runtime.database.open() as tx:
            return Complete(round.row.status, visits.output(tx, round))


class ReassignAction(EscalationAction):
    key = "reassign"
    label = "Reassign"
    description = "Gives an open approval or form to other people."
    only_on = ApprovalStep.key
    config_schema = closed({"type": {"const": key}, "to": shared("parties")}, "type", "to")
    config_help: Mapping[str, str] = {"to": "The new approvers."}

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"reassign to {words.parties(config['to'])}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.parties(config["to"], "to")

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> visits.Reassign:
        return visits.Reassign(config["to"])
