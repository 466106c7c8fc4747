"""`Flow`: a constructor for each type of node."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Never, TypeVar, Unpack, overload

from pydantic import BaseModel

from stepwell.workflows.steps.context import StepContext
from stepwell.workflows.steps.host import keys_of

from .conditions import Condition, Ref, path_of
from .document import Options, WaitingOptions
from .nodes import Node, Step
from .parts import Parties, Rule, Stage, Values, listed, notify_config
from .triggers import Next, Triggers
from .values import Duration, given, refusal, written

Config = TypeVar("Config")
Decision = Node[Literal["approved", "rejected", "expired", "cancelled"]]
Child = Literal["same"] | Ref | None


class Flow(Triggers):
    """Each method adds a node with the given id. Join the nodes with `then` and `on`.

    Nothing is checked here that `wf.validate` checks.
    """

    @overload
    def step(
        self,
        id: str,
        type: str | type[Any],
        config: Values | BaseModel | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Step[str]: ...

    @overload
    def step(
        self,
        id: str,
        type: Callable[[StepContext[Config]], object],
        config: Values | Config | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Step[str]: ...

    def step(
        self, id: str, type: object, config: object = None, **options: Unpack[WaitingOptions]
    ) -> Step[str]:
        """A host step: its key, or the function or class under `@wf.step`."""
        return self._step(id, _type_key(id, type), written(config), options)

    def end(
        self,
        id: str,
        status: Literal["completed", "failed"] | None = None,
        reason: str | None = None,
        *,
        output: Values | None = None,
        **options: Unpack[Options],
    ) -> Node[Never]:
        return self._node(id, "end", given(status=status, reason=reason, output=output), options)

    def condition(
        self, id: str, when: Condition, **options: Unpack[Options]
    ) -> Node[Literal["true", "false"]]:
        return self._node(id, "condition", given(when=when), options)

    def branch(
        self, id: str, cases: Mapping[str, Condition], default: str, **options: Unpack[Options]
    ) -> Node[str]:
        """Leaves by the first outcome in `cases` whose condition holds, or else by `default`."""
        tests = [given(outcome=outcome, when=when) for outcome, when in cases.items()]
        return self._node(id, "branch", given(cases=tests, default=default), options)

    def loop(
        self, id: str, max: int, **options: Unpack[Options]
    ) -> Node[Literal["continue", "exhausted"]]:
        return self._node(id, "loop", given(max=max), options)

    def delay(self, id: str, duration: Duration, **options: Unpack[Options]) -> Next:
        return self._step(id, "delay", given(for_=duration), options)

    def delay_until(
        self,
        id: str,
        time: datetime | str | Ref,
        *,
        offset: Duration | None = None,
        **options: Unpack[Options],
    ) -> Next:
        """Until a time, or until the time in a field plus `offset`."""
        config = given(until_field=time.path) if isinstance(time, Ref) else given(until=time)
        return self._step(id, "delay", config | given(offset=offset), options)

    def wait(
        self,
        id: str,
        event: str,
        *,
        match: Literal["subject", "any"] | None = None,
        where: Condition | None = None,
        timeout: Duration | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Step[Literal["received", "timed_out"]]:
        """For an event. In `where`, `trigger.*` reads the event's payload."""
        config = given(event=event, match=match, where=where, timeout=timeout)
        return self._step(id, "wait", config, options, "received")

    def wait_for_events(
        self,
        id: str,
        events: Sequence[str | Values],
        *,
        wait_for: Literal["all", "any"] | None = None,
        timeout: Duration | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Step[Literal["received", "timed_out"]]:
        """Each event is its key, or a dict of `event`, `match` and `where`."""
        config = given(events=events, wait_for=wait_for, timeout=timeout)
        return self._step(id, "stepwell.events", config, options, "received")

    def wait_until(
        self,
        id: str,
        condition: Condition,
        *,
        poll: Duration | None = None,
        timeout: Duration | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Step[Literal["met", "timed_out"]]:
        config = given(condition=condition, poll=poll, timeout=timeout)
        return self._step(id, "wait", config, options, "met")

    def set_field(
        self, id: str, field: Ref | str, value: object, **options: Unpack[Options]
    ) -> Next:
        return self._step(id, "set_field", {"field": path_of(field), "value": value}, options)

    def start_workflow(
        self,
        id: str,
        definition: "str | Flow",
        input: Values | Ref | None = None,
        *,
        subject: Child = "same",
        **options: Unpack[Options],
    ) -> Step[Literal["started"]]:
        """Start a child and go on. Its subject is this one, none, or the id in a field."""
        config = _child(definition, input, subject)
        return self._step(id, "start_workflow", config, options, "started")

    def run_workflow(
        self,
        id: str,
        definition: "str | Flow",
        input: Values | Ref | None = None,
        *,
        subject: Child = "same",
        **options: Unpack[Options],
    ) -> Step[Literal["completed", "failed", "cancelled"]]:
        """Start a child and wait for its end."""
        config = _child(definition, input, subject) | {"wait": True}
        return self._step(id, "start_workflow", config, options, "completed")

    def transition(
        self,
        id: str,
        transition: str,
        *,
        lifecycle: str | None = None,
        reason: str | None = None,
        **options: Unpack[Options],
    ) -> Step[Literal["transitioned", "denied"]]:
        config = given(transition=transition, lifecycle=lifecycle, reason=reason)
        return self._step(id, "transition", config, options, "transitioned")

    def approval(
        self,
        id: str,
        approvers: Parties | None = None,
        *,
        rule: Rule | None = None,
        quorum: int | None = None,
        stages: Sequence[Stage] | None = None,
        preset: tuple[str, Sequence[Parties]] | None = None,
        continue_on_rejection: bool | None = None,
        expires_in: Duration | None = None,
        exclude: Parties | None = None,
        **options: Unpack[WaitingOptions],
    ) -> Decision:
        """Give `approvers`, `stages`, or a `preset`'s name with the approvers of each stage."""
        if preset is not None and approvers is not None:
            raise refusal(f"{id}: a preset's approvers go with its name: preset=(name, [...])")
        config = given(
            approvers=[listed(each) for each in preset[1]] if preset else listed(approvers),
            rule=rule,
            quorum=quorum,
            stages=stages,
            preset=preset and preset[0],
            continue_on_rejection=continue_on_rejection,
            expires_in=expires_in,
            exclude=listed(exclude),
        )
        return self._node(id, "approval", config, options)

    def notify(
        self,
        id: str,
        notification: str,
        recipients: Parties,
        data: Values | None = None,
        *,
        actor: Literal["triggered_by"] | None = None,
        **options: Unpack[Options],
    ) -> Next:
        config = notify_config(notification, recipients, data, actor)
        return self._step(id, "notify", config, options)

    def webhook(
        self,
        id: str,
        endpoint: str | int,
        event: str,
        payload: Values | None = None,
        **options: Unpack[Options],
    ) -> Step[Literal["queued"]]:
        config = given(endpoint=endpoint, event=event, payload=payload)
        return self._step(id, "webhook", config, options, "queued")


def _child(definition: str | Flow, input: Values | Ref | None, subject: Child) -> dict[str, Any]:
    key = definition.key if isinstance(definition, Flow) else definition
    config = given(definition=key, input=input)
    if subject != "same":
        config["subject"] = {"field": subject.path} if isinstance(subject, Ref) else subject
    return config


def _type_key(id: str, step: object) -> str:
    if isinstance(step, str):
        return step
    keys = sorted(keys_of(step))
    if len(keys) == 1:
        return keys[0]
    why = f"is registered as {' and '.join(keys)}" if keys else "is not under @wf.step"
    raise refusal(f"{id}: {getattr(step, '__name__', step)} {why}; give the step type's key")
