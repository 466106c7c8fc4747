"""The `approval` step type and the `reassign` escalation action."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ...engine.runtime import Runtime
from ...language.schemas import closed, shared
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
    all_outcomes = ("approved", "rejected", "expired", "cancelled")
    optional_outcomes = ("cancelled",)
    config_schema = SCHEMA

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._presets = runtime.feature(Presets)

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

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.parties(config["to"], "to")

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> visits.Reassign:
        return visits.Reassign(config["to"])
