"""The `ctx` that a step's hooks are given."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeGuard, TypeVar
from zoneinfo import ZoneInfo

from ..language.durations import out_of_range
from ..language.errors import StepwellError
from ..language.grammar import read_condition
from ..language.graph import Node
from ..language.inputs import typed_input
from ..language.jsondata import clone, dotted, plain, shown
from ..language.names import check_event_key
from ..language.scope import Scope
from ..language.values import in_utc
from .results import Complete, Fail, Signal, Wait

if TYPE_CHECKING:  # `typing` has defaults only from Python 3.13
    import typing_extensions

    Config = typing_extensions.TypeVar("Config", covariant=True, default=dict[str, Any])
else:
    Config = TypeVar("Config", covariant=True)

MAX_FAILURE_CODE = 64


class Host(Protocol):
    """The engine's side of a context. In an `async def` hook it gives awaitables."""

    def once(self, name: str, fn: Callable[..., Any], /) -> Any: ...

    def recall(self, name: str, /) -> Any: ...


class StepContext(Generic[Config]):
    """One attempt's view of its instance. Data is copied when first read, so it may be changed.

    In `StepContext[Model]`, `config` is an instance of the step's pydantic model.
    """

    __slots__ = (
        "_config",
        "_input",
        "_read_config",
        "_resolved",
        "_signal",
        "_trigger",
        "actor",
        "attempt",
        "built",
        "earlier_output",
        "entered_at",
        "graph_node",
        "host",
        "instance_id",
        "key_node",
        "owner",
        "scope",
        "signal_read",
        "simulating",
        "subject",
        "subject_id",
        "subject_type",
        "visit",
    )

    def __init__(
        self,
        scope: Scope,
        node: Node,
        host: Host,
        *,
        instance_id: str,
        visit: int,
        attempt: int,
        signal: Signal | None,
        subject: Any,
        subject_type: str | None,
        subject_id: str | None,
        owner: Any,
        actor: Any,
        earlier_output: Mapping[str, Any] | None = None,
        entered_at: datetime | None = None,
        key_node: str | None = None,
        simulating: bool = False,
    ) -> None:
        self.scope = scope
        self.graph_node = node
        self.host = host
        self.instance_id = instance_id
        self.visit = visit
        self.attempt = attempt
        self.subject = subject
        self.subject_type = subject_type
        self.subject_id = subject_id
        self.owner = owner
        self.actor = actor
        self.earlier_output = earlier_output or {}  # of this visit, from before it waited
        self.entered_at = entered_at or scope.now
        self.key_node = key_node or node.id  # a visit that was moved keeps its idempotency key
        self.simulating = simulating
        self.signal_read = False
        self.built: str | None = None  # the last of complete, fail and wait to be called
        self._signal = signal
        self._resolved = None if node.has_references else node.config
        self._read_config: Callable[[dict[str, Any]], Any] = clone
        self._config: Config | None = None
        self._input: dict[str, Any] | None = None
        self._trigger: dict[str, Any] | None = None

    @property
    def node(self) -> str:
        return self.graph_node.id

    @property
    def now(self) -> datetime:
        """The engine's time when this attempt began."""
        return self.scope.now

    @property
    def timezone(self) -> ZoneInfo:
        return self.scope.graph.zone

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt of this visit."""
        return f"wf:{self.instance_id.lower()}:{self.key_node}:{self.visit}"

    @property
    def config(self) -> Config:
        """The node's config with its references resolved."""
        if self._config is None:
            self._config = self._read_config(self._resolved_config())
        return self._config

    @property
    def input(self) -> dict[str, Any]:
        """The instance's input, with Decimal, date and datetime where they are declared."""
        if self._input is None:
            self._input = typed_input(self.scope.graph, self.scope.input)
        return self._input

    @property
    def trigger(self) -> dict[str, Any]:
        if self._trigger is None:
            self._trigger = clone(self.scope.trigger)
        return self._trigger

    @property
    def signal(self) -> Signal | None:
        """What ended the wait, or None on the way in."""
        if not self.signal_read and self._signal is not None:
            self._signal = replace(self._signal, payload=clone(self._signal.payload))
        self.signal_read = True
        return self._signal

    def output(self, node: str) -> dict[str, Any] | None:
        """The output of that node's latest completed visit, or None if it has had none."""
        output: dict[str, Any] | None = clone(self.scope.output(node))
        return output

    def field(self, path: str) -> Any:
        """The value at a path such as "subject.total"; None if there is none."""
        return clone(self.scope.read(path))

    def resolve(self, value: Any) -> Any:
        return self.scope.resolve(value)

    def once(self, name: str, fn: Callable[..., Any]) -> Any:
        """Call `fn(session)` once for this visit, and give its stored result from then on."""
        return self.host.once(name, fn)

    def recall(self, name: str) -> Any:
        """What `once` stored under `name` in this visit, or None."""
        return self.host.recall(name)

    def complete(self, outcome: str = "next", output: dict[str, Any] | None = None) -> Complete:
        """Leave by the edge for `outcome`."""
        if not isinstance(outcome, str):
            message = f"ctx.complete takes an outcome's name and then output, not {shown(outcome)}"
            raise StepwellError("invalid_output", message)
        self.built = "complete"
        return Complete(outcome, {} if output is None else output)

    def fail(
        self,
        code: str,
        message: str,
        retryable: bool = False,
        details: dict[str, Any] | None = None,
        not_before: datetime | None = None,
    ) -> Fail:
        """Fail the attempt. If `retryable`, the next comes after its backoff and `not_before`."""
        if not (isinstance(code, str) and 0 < len(code) <= MAX_FAILURE_CODE and code.isprintable()):
            reason = f"a code of 1 to {MAX_FAILURE_CODE} printable characters, not {shown(code)}"
            raise StepwellError("invalid_output", f"ctx.fail takes {reason}")
        earliest = _instant(not_before, "ctx.fail: not_before", "invalid_output")
        self.built = "fail"
        return Fail(code, str(message), bool(retryable), details or {}, earliest)

    def wait(
        self,
        event: str | None = None,
        until: datetime | None = None,
        timeout: timedelta | float | str | Mapping[str, Any] | None = None,
        *,
        match: Literal["subject", "any"] = "subject",
        where: Mapping[str, Any] | None = None,
        output: dict[str, Any] | None = None,
    ) -> Wait:
        """Free the worker until the event comes, `until` is reached or `timeout` has passed.

        `timeout` is a timedelta, seconds or a graph's duration. In the condition `where`,
        `trigger.*` reads the event's payload.
        """
        if event is None and until is None and timeout is None:
            raise _invalid_wait("there is nothing to wait for; give event=, until= or timeout=")
        if event is not None:
            check_event_key(event)
        if match not in ("subject", "any"):
            raise _invalid_wait(f'match must be "subject" or "any", not {shown(match)}')
        if where is not None and event is None:
            raise _invalid_wait("where= filters events, so it needs event=")
        self.built = "wait"
        return Wait(
            event=event,
            match=match,
            where=None if where is None else _condition(where),
            until=_instant(until, "ctx.wait: until", "invalid_wait"),
            timeout_at=None if timeout is None else self._deadline(timeout),
            output={} if output is None else output,
        )

    def read_config_with(self, read: Callable[[dict[str, Any]], Any], *, now: bool) -> None:
        """Have `config` be what `read` makes of the resolved one: now, or when first asked for."""
        self._read_config = read
        self._config = read(self._resolved_config()) if now else None

    @property
    def resolved_so_far(self) -> dict[str, Any] | None:
        return self._resolved

    def logged_input(self) -> dict[str, Any]:
        """The resolved config, whatever a hook did to `config`. It must not be changed."""
        try:
            return self._resolved_config()
        except StepwellError:
            return self.graph_node.config

    def _resolved_config(self) -> dict[str, Any]:
        if self._resolved is None:
            # Key by key: a config whose only key is "ref" is not itself a reference.
            written = self.graph_node.config
            values = self.scope.resolve(list(written.values()))
            self._resolved = dict(zip(written, values, strict=True))
        return self._resolved

    def _deadline(self, timeout: object) -> datetime:
        if isinstance(timeout, str | dict):
            deadline = self.scope.after(self.now, timeout)
        elif isinstance(timeout, timedelta) or _is_seconds(timeout):
            try:
                length = timeout if isinstance(timeout, timedelta) else timedelta(seconds=timeout)
                deadline = self.now.astimezone(UTC) + length
            except OverflowError:
                raise out_of_range(self.now) from None
        else:
            wanted = 'a timedelta, seconds or a duration such as "PT4H"'
            raise _invalid_wait(f"timeout must be {wanted}, not {shown(timeout)}")
        if deadline < self.now:
            raise _invalid_wait("timeout must not be negative")
        return deadline


def _is_seconds(value: object) -> TypeGuard[float]:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _instant(value: object, where: str, code: str) -> datetime | None:
    if value is None:
        return None
    if isinstance(value, datetime) and value.utcoffset() is not None and (utc := in_utc(value)):
        return utc
    message = f"{where} must be a datetime with a time zone, such as ctx.now + timedelta(hours=1)"
    raise StepwellError(code, f"{message}, not {shown(value)}")


def _condition(where: object) -> dict[str, Any]:
    condition: dict[str, Any] = plain(where, "ctx.wait: where", "invalid_wait")
    for fault in read_condition(condition)[1]:
        raise _invalid_wait(f"{dotted(fault.place, 'where')}: {fault.message}")
    return condition


def _invalid_wait(reason: str) -> StepwellError:
    return StepwellError("invalid_wait", f"ctx.wait: {reason}")
