"""What every step type and escalation action provides."""

from collections.abc import Awaitable, Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from ..language import words
from ..language.controls import Limit
from ..language.shapes import Shape
from ..language.validation import NodeCheck
from .appearance import Group, Icon, Symbol
from .context import StepContext
from .results import Complete, Effect, Fail, Result


class Configured:
    """Something that a graph names by its key and configures."""

    key: str
    label: str = ""
    description: str = ""
    config_schema: Mapping[str, Any] = MappingProxyType({"type": "object"})
    config_help: Mapping[str, str] = MappingProxyType({})  # by key, at any depth of the config

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.config_schema)

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        """What it does with this config, in a line or a few.

        A draft's config may hold anything. If this trips over it, the config is listed instead.
        """
        return words.listed(self.key, config)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        """Report, at publish, what the schema cannot. `config` fits the schema."""


class StepType(Configured):
    """What a node does. A hook may raise StepwellError, which fails the step for good.

    The hooks of a type with `is_async` return awaitables. Validation, pictures, editors' schemas
    and the console know a type only by what it says of itself here.
    """

    group: Group = "host"
    icon: Icon = "box"
    symbol: Symbol = "action"

    # The output of a visit that leaves by one of its outcomes. An `error` edge finds `code`,
    # `message` and whatever had been given by then, and a skip gives what the operator chose.
    output_schema: Mapping[str, Any] = MappingProxyType({"type": "object"})

    pure: bool = False  # no side effects, so running it again is harmless
    external: bool = False  # it runs host code or calls out, so every call uses an attempt
    pure_resume: bool = False  # resuming only reads a result, so nobody need authorise it
    watch_loads_subject: bool = False  # a check of its wait begins without the subject
    reads_only_config: bool = False  # it reads no path but those in its config, as a template may
    only_receives: bool = False  # its output is what came to it, and nothing that it looked up
    can_fail: bool = True  # in a way that an `error` edge may take
    is_async: bool = False
    overlaps: bool = False  # it only waits, in stepwell's own code, so it needs no plain slot
    exclusive: bool = False  # it never runs beside another handler of its process
    has_cancel: bool = False
    cancel_only_tidies: bool = True  # it undoes no work, so it may be called whenever a visit ends
    cancel_on_failure: bool = False
    queue: str | None = None
    timeout: float | None = None  # seconds for one attempt
    retry: Mapping[str, Any] = MappingProxyType({})
    limits: tuple[Limit, ...] = ()  # on the runs of its handler, across the fleet
    priority: int = 0
    takes_escalations: bool = False
    own_actions: tuple[str, ...] = ()  # other types' escalation actions that it has a hook for
    missing_adapter: str | None = None  # what must be registered before a graph may use it

    all_outcomes: tuple[str, ...] = ("next",)
    optional_outcomes: tuple[str, ...] = ()  # these need no edge
    outcomes_vary: bool = False

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        """The outcomes of a node with this config."""
        return self.all_outcomes

    def output_schema_for(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """`output_schema`, narrowed to what a node with this config gives."""
        return self.output_schema

    def events(self, config: Mapping[str, Any]) -> list[str]:
        """The keys of the events that a built-in step with this config may take."""
        return []

    def payloads(self, config: Mapping[str, Any]) -> int:
        """How many payloads or results its output hands on, each accepted under its own limit."""
        return 0

    def breaks_cycle(self, config: Mapping[str, Any], outcome: str) -> bool:
        """Whether a cycle through this outcome's edge is bounded or paced."""
        return False

    def handle(self, ctx: StepContext) -> Result | Awaitable[Result]:
        raise NotImplementedError

    def resume(self, ctx: StepContext) -> Result | Awaitable[Result]:
        """Go on after a wait; `ctx.signal` tells what ended it."""
        return self.default_resume(ctx)

    def cancel(self, ctx: StepContext) -> Effect | Awaitable[None] | None:
        """Undo what the visit has set in motion. It may be called more than once."""
        return None

    def default_resume(self, ctx: StepContext) -> Result:
        signal = ctx.signal
        kind = signal.kind if signal else "missing"
        if kind == "timer":
            return Complete()
        if kind == "timeout":
            return Complete("timed_out")
        if signal and kind == "event" and "received" in self.all_outcomes:
            return Complete("received", {"payload": signal.payload})
        return Fail(
            "resume_unsupported",
            f"{self.key} cannot go on after a signal of the kind {kind}; "
            'read ctx.signal, give it a resume hook, or declare the outcome "received"',
        )


class EscalationAction(Configured):
    """What an escalation does when it falls due. Its config includes its `type`."""

    only_on: str | None = None  # the one step type that it applies to

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield self.key

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> Effect:
        raise NotImplementedError
