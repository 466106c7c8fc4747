"""What a step hands back. Results are data: the engine carries them out."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple


@dataclass(slots=True)
class Complete:
    """Leave by the edge for `outcome`."""

    outcome: str = "next"
    output: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class End:
    """End the instance; a failed end has `reason` as its message."""

    failed: bool = False
    reason: str | None = None
    output: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Fail:
    """Fail the attempt. A retryable failure is tried again while attempts remain."""

    code: str
    message: str
    retryable: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    not_before: datetime | None = None


@dataclass(slots=True)
class Wait:
    """Hold the visit, and no worker, until the first of these happens; then the step resumes."""

    event: str | None = None
    match: Literal["subject", "any"] = "subject"
    where: dict[str, Any] | None = None
    others: tuple["Wait", ...] = ()  # more events, each with its `match` and `where`
    condition: dict[str, Any] | None = None
    poll: Any = "PT15M"  # a duration: how often `condition` is tested without a known change
    until: datetime | None = None
    timeout_at: datetime | None = None
    child: str | None = None  # an instance id: wait for its end
    watch: str | None = None  # in `runtime.watchers`: asked whenever an awaited child ends
    turn: bool = False  # wait until no earlier instance is active for this subject
    output: dict[str, Any] = field(default_factory=dict)


class Effect:
    """A change in the database. The engine has it performed once for the visit, under its claim.

    The class's name is part of the stored key that makes it once, so a released name must stay.
    """

    __slots__ = ()

    def described(self) -> "Described | None":
        """For a dry run, which assumes the outcome."""
        return None


class Described(NamedTuple):
    description: str
    details: dict[str, Any]
    deadline: datetime | None = None  # when it would time out or expire


@dataclass(slots=True)
class SetField(Effect):
    """Write a subject's field once for this visit, then leave by `next` with `output`."""

    name: str
    value: Any
    output: dict[str, Any]


@dataclass(slots=True)
class StartChild(Effect):
    """Start a child once for this visit. Leave by `started`, or wait for the child's end."""

    definition: str
    subject: Literal["same", "none", "field"] = "same"
    subject_id: str | None = None  # with "field": a record of the child's subject type
    input: dict[str, Any] = field(default_factory=dict)
    wait: bool = False


Result = Complete | End | Fail | Wait | Effect


@dataclass(frozen=True, slots=True)
class Signal:
    """What resumed a wait. A child's end has a payload with its `status` and `output`."""

    kind: Literal["timer", "timeout", "event", "condition", "child", "turn"]
    event: str | None = None
    payload: dict[str, Any] = field(default_factory=dict)
