"""One walk through a graph. Steps give commands, and the engine's `decide` does the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from ...db.connect import DatabaseUnavailable
from ...engine.execute import failures, waits
from ...engine.execute.attempt import trigger_output
from ...engine.execute.visit import command_for
from ...engine.state import commands as c
from ...engine.state.decide import decide
from ...language.errors import StepwellError
from ...language.graph import Node
from ...language.jsondata import encode, loggable
from ...language.names import ERROR
from ...language.validation import Report
from ...language.values import paths_read
from ...steps.config_model import read_config
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.host import HostStep
from ...steps.results import Complete, Effect, Fail, Result, Signal, Wait
from ...store.rows import Failure
from .attempt import DryAttempt
from .effort import Effort
from .previews import Preview, preview
from .start import Start
from .views import Action, DryRun, Visit

_AT_THE_DEADLINE = ("timed_out", "expired")


@dataclass(frozen=True, slots=True)
class Choice:
    node: str
    taken: str
    offered: tuple[str, ...]


class Walk:
    """`script` has the outcomes to take at the first steps that offer a choice."""

    def __init__(
        self, start: Start, script: Sequence[str] = (), effort: Effort | None = None
    ) -> None:
        self._start, self._script = start, script
        self._state, self._now = start.state(), start.origin.created_at
        subject = start.subject
        self._written = dict(subject.written) if subject else {}
        self._subject = subject and replace(subject, written=self._written)
        self._outputs: dict[str, Any] = dict.fromkeys(start.program.graph.nodes)
        self._guessed: set[str] = set()  # the paths whose real value cannot be known
        self.choices: list[Choice] = []
        self.result = DryRun(Report(list(start.report.issues)), started=True)
        self.size = sum(len(issue.message) for issue in start.report.issues)  # of it as JSON
        effort = effort or Effort()
        while not self._state.ended_at:
            told = len(self.result.actions)
            self._visit()
            size = len(encode([self.result.path[-1], self.result.actions[told:]]))
            self.size += size
            effort.add(size)
        self._conclude()

    def _visit(self) -> None:
        self._take(c.Begin())
        attempt = self._attempt()
        node, step = attempt.node, self._start.program.catalogue.get(attempt.node.type)
        assert step is not None
        self._assumed, logged = False, {}
        try:
            with attempt.entered():
                ctx = attempt.context()
                logged = self._loggable(ctx.logged_input())
                command = command_for(attempt, self._run(attempt, step, ctx), None)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            command = failures.from_exception(error, attempt.runtime.settings)
        if isinstance(command, c.Failed):
            command.retryable = False
        deadline = attempt.origin.expires_at
        if deadline and deadline <= self._now:
            self._now = deadline
        run = self._take(c.Expire() if self._now == deadline else command).runs[-1]
        output = self._outputs[node.id] = run.output or {}
        if node.type == "trigger":
            logged = trigger_output(attempt.origin)
        outcome = None if node.type == "end" else run.outcome
        self.result.path.append(
            Visit(node.id, node.type, outcome, self._assumed, self._now, logged, output)
        )

    def _run(self, attempt: DryAttempt, step: StepType, ctx: StepContext) -> Result:
        """The visit's last result: no wait and no effect."""
        node, made = attempt.node, Preview("", knows_output=True)
        result: Result | None
        if step.pure:
            result = self._evaluate(attempt, step, ctx)
        else:
            made = self._preview(attempt, step, ctx)
            result = made.result
            self._tell(made.description, made.details, simulated=made.simulated)
        wait = result if isinstance(result, Wait) else None
        if wait and step.pure and not (wait.event or wait.condition):
            result = self._sleep(attempt, step, wait)
        if result and (node.type == "end" or (isinstance(result, Fail) and not self._is_forced())):
            return result
        known = result if isinstance(result, Complete) else None
        outcome = self._outcome(step, known)
        if outcome == ERROR and attempt.program.catches(node):
            self._guess(f"steps.{node.id}", True)
            return Fail("assumed", "the dry run assumed a failure")
        if wait and wait.timeout_at and outcome in _AT_THE_DEADLINE:
            self._now = max(self._now, wait.timeout_at)
        if known is None:
            self._tell_escalations(attempt, wait.timeout_at if wait else None)
        for name, value in made.writes.get(outcome, {}).items() if self._subject else ():
            self._guess(f"subject.{name}", False)
            self._guess(f"subject.{name}", self._reads_a_guess(node))
            self._written[name] = value
        given = self._start.outputs.get(node.id)
        unknown = not made.knows_output or (known is None and outcome != "met")
        self._guess(f"steps.{node.id}", unknown and given is None)
        earlier = known or wait
        return Complete(outcome, (earlier.output if earlier else {}) | (given or {}))

    def _evaluate(self, attempt: DryAttempt, step: StepType, ctx: StepContext) -> Result | None:
        try:
            result: Result = attempt.call(step.handle, ctx)
        except StepwellError:
            if not self._reads_a_guess(attempt.node):
                raise
            return None
        return result

    def _reads_a_guess(self, node: Node) -> bool:
        paths = paths_read(node.config)
        return any(f"{path}.".startswith(guess) for path in paths for guess in self._guessed)

    def _guess(self, path: str, is_guess: bool) -> None:
        (self._guessed.add if is_guess else self._guessed.discard)(f"{path}.")

    def _preview(self, attempt: DryAttempt, step: StepType, ctx: StepContext) -> Preview:
        """What would stop a real run here is a warning, so that the rest is still walked."""
        if not (self._subject and self._subject.is_sample):
            with self._warning():
                attempt.authorize(step.key, ctx)
        if isinstance(step, HostStep):
            if "simulate" not in step.hooks:
                if step.config_model and not self._reads_a_guess(attempt.node):
                    with self._warning():
                        read_config(step.config_model, ctx.config)
                return Preview(f"Runs {step.key}", {"config": ctx.logged_input()})
            returned: Any = step.result(attempt.call(step.hook("simulate"), ctx), ctx)
            return Preview(f"Runs {step.key}", {"config": ctx.logged_input()}, returned, True, True)
        asked = attempt.call(step.handle, ctx)
        if not isinstance(asked, Effect):
            return Preview(f"Runs {step.key}", result=asked, simulated=True)
        made = Preview(f"Runs {step.key}")
        with self._warning():
            made = preview(asked, attempt)
            if made.fault:
                raise made.fault
        return made

    def _sleep(self, attempt: DryAttempt, step: StepType, wait: Wait) -> Result:
        self._take(command_for(attempt, wait, None))
        self._now = max(self._now, wait.until or self._now)
        self._take(c.Fired(Signal("turn" if wait.turn else "timer"), at=self._now))
        woken = self._attempt()
        result: Result = woken.call(step.resume, woken.context())
        return result

    def _outcome(self, step: StepType, known: Complete | None) -> str:
        """A step that was worked out from outputs that are only guessed offers a choice too."""
        node = self._start.program.graph.nodes[self._state.node]
        if assumed := self._start.assume.get(node.id):
            self._assumed = True
            return assumed[min(self._state.visit, len(assumed)) - 1]
        offered = tuple(each for each in self._start.outcomes(node) if each in node.edges)
        required = next(each for each in offered if each not in step.optional_outcomes)
        outcome = known.outcome if known else required
        if known and not self._reads_a_guess(node):  # a step with side effects may yet fail
            offered = tuple(
                dict.fromkeys([outcome, *({ERROR} & set(offered) if not step.pure else ())])
            )
        if len(offered) > 1:
            if len(self.choices) < len(self._script):
                outcome = self._script[len(self.choices)]
            self.choices.append(Choice(node.id, outcome, offered))
        self._assumed = known is None or outcome != known.outcome
        return outcome

    def _is_forced(self) -> bool:
        return self._state.node in self._start.assume

    def _tell_escalations(self, attempt: DryAttempt, deadline: datetime | None) -> None:
        due_at: datetime | None = attempt.now()
        for level, written in enumerate(attempt.node.escalations, 1):
            due_at = waits.escalation_level(attempt, level, due_at).due_at
            kinds = [action["type"] for action in written["actions"]]
            details = {"level": level, "due_at": due_at, "actions": written["actions"]}
            late = deadline and due_at and due_at >= deadline
            unless = "but the step's deadline comes first" if late else "if still waiting"
            self._tell(f"Escalates by {' and '.join(kinds)}, {unless}", details, "escalation")

    def _tell(
        self, description: str, details: dict[str, Any], type: str = "", *, simulated: bool = False
    ) -> None:
        state = self._state
        status: Literal["simulated", "would_run"] = "simulated" if simulated else "would_run"
        self.result.actions.append(
            Action(
                state.node, type or state.step_type, status, description, self._loggable(details)
            )
        )

    @contextmanager
    def _warning(self) -> Iterator[None]:
        try:
            yield
        except DatabaseUnavailable:
            raise
        except StepwellError as error:
            report, node = self.result.report, self._state.node
            if not any((each.code, each.node) == (error.code, node) for each in report.issues):
                message = f"a real run would fail here: {error.message}"
                report.add(error.code, message, node=node, severity="warning")

    def _loggable(self, data: dict[str, Any]) -> dict[str, Any]:
        return loggable(data, self._start.runtime.settings.max_input_bytes)

    def _attempt(self) -> DryAttempt:
        start = self._start
        return DryAttempt(
            start.runtime,
            start.program,
            start.origin,
            self._state,
            self._outputs,
            self._subject,
            self._now,
        )

    def _take(self, command: c.Command) -> c.Transition:
        transition = decide(
            self._start.program, self._start.origin, self._state, command, self._now
        )
        self._state = transition.state
        return transition

    def _conclude(self) -> None:
        result, failure = self.result, self._state.failure or Failure("ended_by_graph", "")
        result.failure = self._state.failure
        if failure.code == "ended_by_graph":
            result.ended_by, result.ended_at = "end", self._state.node
        elif failure.code == "missing_outcome_edge":
            result.ended_by, result.reason = "invalid", "missing_edge"
        else:
            result.ended_by = "limit" if failure.code == "step_limit_exceeded" else "failure"
