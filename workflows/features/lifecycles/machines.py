"""A lifecycle as the host declares it, and what its guard or adapter is asked."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC
from enum import Enum
from inspect import iscoroutinefunction
from typing import Any, Protocol

from sqlalchemy.orm import Session

from ...language.errors import StepwellError, did_you_mean
from ...language.fields import read_value, written_value
from ...language.jsondata import printable, shown
from ...language.names import spelled
from ...subjects.sources import AdaptedSource, Source

# A failure's code holds 64 characters, of which "transition_denied:" takes 18.
_CODE = r"[A-Za-z0-9_.-]{1,46}"
_NAME = r"[^\x00-\x1f\ud800-\udfff]{1,100}"
_STATE_TYPES = ("string", "text", "enum", "integer")


@dataclass(frozen=True, slots=True)
class Denial:
    code: str
    message: str
    retryable: bool = False


@dataclass(frozen=True, slots=True)
class Move:
    """A transition that is asked for. `subject` and `state` were read under the lock.

    What is written through `session` commits together with the step's result.
    """

    transition: str
    lifecycle: str
    subject: Any
    subject_id: str
    state: Any
    reason: str
    actor: str | None
    owner: str | None
    idempotency_key: str
    session: Session

    def deny(self, code: str, message: str = "", *, retryable: bool = False) -> Denial:
        """Return this to refuse. `retryable` counts only where the node has no `denied` edge."""
        if not spelled(code, _CODE):
            wanted = 'up to 46 letters, digits, ".", "_" and "-"'
            raise StepwellError("invalid_output", f"a denial's code is {wanted}, not {shown(code)}")
        return Denial(code, printable(str(message or f"{self.transition} was denied")), retryable)


class LifecycleAdapter(Protocol):
    """The host's own state machine."""

    @property
    def transitions(self) -> Collection[str]: ...

    def apply(self, move: Move, /) -> Denial | bool | None:
        """Make the transition, or refuse it by giving `move.deny(...)` or False."""


@dataclass(frozen=True, slots=True)
class Rule:
    """`sources` and `arrived` are as the field reads; `target` is as it is written."""

    sources: tuple[Any, ...]
    target: Any
    arrived: Any


@dataclass(frozen=True, slots=True)
class Lifecycle:
    """`ask` is the adapter's `apply` where a transition has no rule, else the guard."""

    name: str
    source: Source
    field: str | None
    rules: Mapping[str, Rule | None]
    ask: Callable[[Move], object] | None


def declare(
    source: Source, name: object, field: Any, transitions: object, guard: Any, adapter: Any
) -> Lifecycle:
    """Raises `invalid_lifecycle`."""
    if (transitions is None) == (adapter is None):
        raise invalid(source, "give either transitions= or adapter=")
    if field is not None and not (isinstance(field, str) and field in source.fields):
        hint = did_you_mean(field, source.fields)
        raise invalid(source, f"there is no field {shown(field)}{hint}")
    rules: Mapping[str, Rule | None]
    if adapter is None:
        rules, ask = _rules(source, field, transitions), guard
    else:
        names, ask = getattr(adapter, "transitions", None), getattr(adapter, "apply", None)
        if guard is not None:
            raise invalid(source, "an adapter takes no guard; deny in its `apply`")
        if ask is None or not isinstance(names, Collection) or isinstance(names, str) or not names:
            raise invalid(source, "an adapter needs `transitions`, their names, and `apply(move)`")
        rules = {_name(source, each): None for each in names}
    if ask is not None and (not callable(ask) or iscoroutinefunction(ask)):
        raise invalid(source, "a guard, or an adapter's `apply`, must be a plain function")
    named = _name(source, (field or "default") if name is None else name)
    return Lifecycle(named, source, field, rules, ask)


def invalid(source: Source, reason: str) -> StepwellError:
    return StepwellError("invalid_lifecycle", f'lifecycle of "{source.name}": {reason}')


def _name(source: Source, name: object) -> str:
    if not spelled(name, _NAME):
        raise invalid(source, f"a name is a line of 1 to 100 characters, not {shown(name)}")
    return name


def _rules(source: Source, field: str | None, transitions: object) -> dict[str, Rule]:
    if field is None:
        raise invalid(source, "transitions need field=, which holds the state")
    declared = source.fields[field]
    if declared.type not in _STATE_TYPES or "." in (declared.path or ""):
        kinds = ", ".join(_STATE_TYPES)
        raise invalid(source, f"{field} must be the subject's own, and of one of the types {kinds}")
    if isinstance(source, AdaptedSource):
        source._method("write")
    if not isinstance(transitions, Mapping) or not transitions:
        wanted = '{"submit": ("draft", "review")}'
        raise invalid(source, f"write transitions as {wanted}, not {shown(transitions)}")
    return {
        _name(source, name): _rule(source, field, name, pair) for name, pair in transitions.items()
    }


def _rule(source: Source, field: str, name: str, pair: object) -> Rule:
    declared = source.fields[field]

    def written(state: Any) -> Any:
        try:
            return written_value(
                field, declared, state.value if isinstance(state, Enum) else state, UTC
            )
        except StepwellError as fault:
            raise invalid(source, f"{name}: {fault.message}") from None

    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise invalid(source, f"{name}: write (from, to) or ([from, ...], to), not {shown(pair)}")
    origins, target = pair
    if not isinstance(origins, list | tuple | set | frozenset):
        origins = [origins]
    if not origins:
        raise invalid(source, f"{name}: there is no state to move from")
    sources = tuple(read_value(declared, written(origin), UTC) for origin in origins)
    return Rule(sources, written(target), read_value(declared, written(target), UTC))
