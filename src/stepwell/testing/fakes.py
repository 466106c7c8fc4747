"""Standing in for a step type's handler."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import clone
from stepwell.workflows.steps.catalogue import Catalogue
from stepwell.workflows.steps.context import StepContext
from stepwell.workflows.steps.contract import StepType
from stepwell.workflows.steps.host import HostStep, host_step
from stepwell.workflows.steps.results import Complete, Fail, Result, Wait

__tracebackhide__ = True


@dataclass(frozen=True)
class StepCall:
    """What the handler would have been given."""

    instance_id: str
    node: str
    visit: int
    attempt: int
    at: datetime
    config: dict[str, Any]
    input: dict[str, Any]
    subject: tuple[str, str] | None
    owner: str | None


class FakeStep:
    """Gives its answers in turn, and then repeats the last. `calls` has one entry an attempt."""

    def __init__(self, catalogue: Catalogue, type: str, answer: object) -> None:
        self.calls: list[StepCall] = []
        self._step = _find(catalogue, type)
        self._raised: list[BaseException] = []
        answers = answer if isinstance(answer, list | tuple) else [answer]
        if not answers:
            raise StepwellError("invalid_argument", f"the list of answers for {type} is empty")
        model = self._step.config_model if isinstance(self._step, HostStep) else None
        self._handlers = [
            host_step("testing.fake", self._handler(each), config=model) for each in answers
        ]
        self._began: dict[str, StepType] = {}

    @contextmanager
    def installed(self) -> Iterator[None]:
        """A plain function is also its step's resume hook, so the fake stands in for both."""
        step, members = self._step, vars(self._step)
        hooks = {"handle": self._handle}
        if isinstance(step, HostStep) and not isinstance(step.target, type):
            hooks["resume"] = self._resume
        earlier = {name: members[name] for name in hooks if name in members}
        members.update(hooks)
        try:
            yield
        finally:
            for name in hooks:
                del members[name]
            members.update(earlier)

    def was_told_to_raise(self, error: BaseException) -> bool:
        return any(error is each for each in self._raised)

    def _handle(self, ctx: StepContext) -> Result | Awaitable[Result]:
        return self._next(ctx).handle(ctx)

    def _resume(self, ctx: StepContext) -> Result | Awaitable[Result]:
        return (self._began.get(ctx.idempotency_key) or self._next(ctx)).resume(ctx)

    def _next(self, ctx: StepContext) -> StepType:
        handler = self._handlers[min(len(self.calls), len(self._handlers) - 1)]
        self._began[ctx.idempotency_key] = handler
        self.calls.append(
            StepCall(
                instance_id=ctx.instance_id,
                node=ctx.node,
                visit=ctx.visit,
                attempt=ctx.attempt,
                at=ctx.now,
                config=clone(ctx.logged_input()),
                input=clone(ctx.input),
                subject=(ctx.subject_type, str(ctx.subject_id)) if ctx.subject_type else None,
                owner=ctx.owner,
            )
        )
        return handler

    def _handler(self, answer: Any) -> Callable[[StepContext], object]:
        if isinstance(answer, type) and issubclass(answer, Exception):
            answer = answer()

        def raising(ctx: StepContext) -> None:
            raise answer.with_traceback(None)

        async def awaiting(ctx: StepContext) -> object:
            return self._read(await answer(ctx), ctx)

        if isinstance(answer, Exception):
            self._raised.append(answer)
            return raising
        if inspect.iscoroutinefunction(answer):
            return awaiting
        if callable(answer):
            return lambda ctx: self._read(answer(ctx), ctx)
        result = self._result(answer)
        return lambda ctx: result

    def _read(self, returned: object, ctx: StepContext) -> object:
        forgot_to_return = ctx.built and not isinstance(returned, Result)
        return returned if forgot_to_return else self._result(returned)

    def _result(self, answer: object) -> Result:
        key, outcomes = self._step.key, self._step.all_outcomes
        if answer is None or isinstance(answer, Mapping):
            answer = Complete(outcomes[0] if len(outcomes) == 1 else "next", dict(answer or {}))
        elif isinstance(answer, str):
            answer = Complete(answer)
        if not isinstance(answer, Complete | Fail | Wait):
            raise StepwellError(
                "invalid_argument",
                f"a fake of {key} answers with an outcome, an output, Complete, Fail, an exception"
                f" or a function of ctx, not {type(answer).__name__}",
            )
        # A branch has no outcomes of its own: each node names them.
        if isinstance(answer, Complete) and outcomes and answer.outcome not in outcomes:
            hint = did_you_mean(answer.outcome, outcomes) or f"; it has {', '.join(outcomes)}"
            raise StepwellError("unknown_outcome", f'{key} has no outcome "{answer.outcome}"{hint}')
        return answer


def _find(catalogue: Catalogue, key: str) -> StepType:
    if key in ("trigger", "end"):
        raise StepwellError("invalid_argument", f"{key} cannot be faked: it is no step's handler")
    known = {step.key: step for step in catalogue}
    if not isinstance(key, str) or key not in known:
        hint = did_you_mean(key, known) or f"; there are {', '.join(sorted(known))}"
        raise StepwellError("unknown_step_type", f'there is no step type "{key}"{hint}')
    return known[key]
