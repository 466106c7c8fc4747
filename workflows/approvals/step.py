"""The `approval` step type and the `reassign` escalation action."""

from collections.abc import Mapping
from typing import Any

from ..engine.failures import isolated
from ..engine.runtime import Runtime
from ..language.schemas import closed, shared
from ..language.validation import NodeCheck
from ..steps.context import StepContext
from ..steps.contract import EscalationAction, StepType
from ..steps.results import Complete, Fail, Result
from . import visits
from .config import SCHEMA, Presets, check_config


class ApprovalStep(StepType):
    key = "approval"
    label = "Approval"
    description = "Asks people to approve or reject, at once or in stages."
    all_outcomes = ("approved", "rejected", "expired", "cancelled")
    optional_outcomes = ("cancelled",)
    takes_escalations = True
    has_cancel = True
    pure_resume = True
    config_schema = SCHEMA

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._presets = runtime.feature(Presets)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_config(config, check, self._presets)

    def handle(self, ctx: StepContext) -> Result:
        config = self._presets.staged(ctx.graph_node.config)
        expiry = ctx.scope.after(ctx.now, config["expires_in"]) if "expires_in" in config else None
        return visits.OpenRound(config, expiry)

    def resume(self, ctx: StepContext) -> Result:
        # Not an effect: a visit may resume many times, and settling twice is harmless.
        runtime, visit = self._runtime, (ctx.instance_id, ctx.key_node, ctx.visit)
        # A directory that is down at a review must not fail a healthy approval.
        with isolated(f"Counting {ctx.idempotency_key}"), runtime.database.open() as tx:
            if round := visits.lock_latest(runtime, tx, *visit):
                visits.recount(round)
        with runtime.database.open() as tx:
            round = visits.lock_latest(runtime, tx, *visit)
            if round is None:
                return Fail("approval_missing", "the visit's approval has been deleted")
            visits.expire(round)
            output = visits.output(round)
        if round.row.status == "pending":
            return visits.wait(round)
        if round.row.status == "cancelled" and "cancelled" not in ctx.graph_node.edges:
            message = f'approval {round.row.id} was cancelled, and there is no "cancelled" edge'
            return Fail("approval_cancelled", message)
        return Complete(round.row.status, output)

    def cancel(self, ctx: StepContext) -> visits.CloseRound:
        return visits.CloseRound()


class ReassignAction(EscalationAction):
    key = "reassign"
    label = "Reassign"
    description = "Gives an open approval to other people."
    only_on = ApprovalStep.key
    config_schema = closed({"type": {"const": key}, "to": shared("parties")}, "type", "to")

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.parties(config["to"], "to")

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> visits.Reassign:
        return visits.Reassign(config["to"])
