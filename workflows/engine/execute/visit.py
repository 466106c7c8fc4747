"""Running the live visit's step, and turning what it returns into a command."""

import time
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...language.errors import StepwellError
from ...language.graph import Node
from ...language.jsondata import loggable, plain_object, printable
from ...language.values import paths_read
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.results import Complete, Effect, End, Fail, Result, Wait
from ...store.rows import Failure
from ..state import commands as c
from ..state import pauses
from ..state.decide import timed_out
from . import effects, failures, waits
from .attempt import Attempt
from .exits import contained
from .loop import OutOfTime


def execute(attempt: Attempt, step: StepType) -> c.Outcome:
    """Run the step, resume it, or see whether its wait is over. Nothing a step raises escapes."""
    began = time.monotonic()
    logged = None
    outcome: c.Outcome
    try:
        with contained(), attempt.entered():
            if attempt.state.wait and pauses.holds(attempt.runtime, attempt.origin.owner):
                return c.Held()
            if needs_subject(attempt.node) and not (
                attempt.state.wait and step.watch_loads_subject
            ):
                attempt.load_subject()
            if attempt.state.wait:
                return waits.check(attempt, attempt.state.wait)
            ctx = attempt.context()
            logged = _logged_input(attempt, ctx)
            if not (step.pure or (step.pure_resume and attempt.state.signal)):
                attempt.authorize(step.key, ctx)
            attempt.ledger.spent = step.external
            result: Result = attempt.call(step.resume if attempt.state.signal else step.handle, ctx)
            if attempt.reader.has_changes and not isinstance(result, Fail):
                raise StepwellError(
                    "unsaved_changes",
                    "the step changed its subject and nothing saved that;"
                    " make the change in ctx.once(name, lambda session: ...)",
                )
            outcome = attempt.ledger.patiently(lambda: command_for(attempt, result, logged))
    except OutOfTime:
        outcome = timed_out(attempt.timeout)
    except Exception as error:
        may_pass = isinstance(error, DatabaseUnavailable | effects.LackingHere)
        if may_pass and not attempt.ledger.spent:
            outcome = c.PutBack(str(error))
        else:
            outcome = failures.from_exception(error, attempt.runtime.settings)
    if time.monotonic() - began > attempt.timeout:
        outcome = timed_out(attempt.timeout)
    if isinstance(outcome, c.Failed):
        outcome.input = logged
    return outcome


def needs_subject(node: Node) -> bool:
    """An instance whose own step has deleted its subject may still end."""
    if node.type == "end":
        return any(path.startswith("subject.") for path in paths_read(node.config))
    return node.type != "trigger"


def _logged_input(attempt: Attempt, ctx: StepContext) -> dict[str, Any] | None:
    if attempt.state.live_input is not None or not attempt.node.config:
        return None
    node, known = attempt.node, attempt.program.logged
    logged: dict[str, Any] | None = known.get(node.id)
    if logged is None:
        logged = loggable(ctx.logged_input(), attempt.runtime.settings.max_input_bytes)
        if not node.has_references:
            known[node.id] = logged
    return logged


def command_for(attempt: Attempt, result: Result, logged: dict[str, Any] | None) -> c.Outcome:
    if isinstance(result, Effect):
        result = effects.perform(attempt, type(result).__name__, [result])
    if isinstance(result, Complete):
        if not isinstance(result.outcome, str):
            kind = type(result.outcome).__name__
            raise StepwellError("invalid_output", f"an outcome must be text, not {kind}")
        outcome, node = printable(result.outcome, 64), attempt.node
        if outcome not in node.edges:
            edges = ", ".join(node.edges)
            message = f'{node.id} has no edge for the outcome "{outcome}" (only {edges})'
            return c.Failed(Failure("missing_outcome_edge", message))
        return c.Completed(Complete(outcome, _output(attempt, result.output)), logged)
    if isinstance(result, End):
        output = _output(attempt, result.output) if result.output else {}
        return c.Completed(End(result.failed, result.reason, output), logged)
    if isinstance(result, Wait):
        wait, output = waits.waiting_for(attempt, result), _output(attempt, result.output)
        return c.Waits(wait, logged, output, waits.first_escalation(attempt))
    assert isinstance(result, Fail)
    return failures.from_result(result, attempt.runtime.settings)


def _output(attempt: Attempt, output: object) -> dict[str, Any]:
    """Merged over what the step gave before it waited."""
    settings, step = attempt.runtime.settings, attempt.runtime.catalogue.get(attempt.node.type)
    limit = settings.max_output_bytes
    if step and (payloads := step.payloads(attempt.node.config)):
        limit += payloads * max(settings.max_payload_bytes, limit)
    checked = plain_object(output, "output", "invalid_output", limit)
    if earlier := attempt.state.live_output:
        return plain_object(earlier | checked, "output", "invalid_output", limit)
    return checked
