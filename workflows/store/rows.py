"""The rows that the engine reads and writes whole.

An absent owner or subject is "" here and in the tables, so that plain equality and unique
indexes treat "nobody" as one more value.
"""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ..steps.results import Signal

Status = Literal["running", "waiting", "completed", "failed", "cancelled"]
RunStatus = Literal["completed", "failed", "cancelled", "skipped"]
Tenure = Literal["instance", "attempt"]  # what a permit is for


class Subscription(Struct, frozen=True):
    """The events that wake a wait. `path` and `correlation` narrow them by one payload value."""

    name: str
    owner: str
    subject: str
    path: str = ""
    correlation: str = ""
    # Paths with keys, of which one must fit. Code that does not know it wakes for every event.
    any_of: tuple[tuple[str, str], ...] | None = None

    @property
    def keys(self) -> tuple[tuple[str, str], ...] | None:
        return ((self.path, self.correlation),) if self.path else self.any_of


class Waiting(Struct, frozen=True, omit_defaults=True):
    """What the live visit waits for."""

    subscription: Subscription | None = None
    event: str | None = None
    where: dict[str, Any] | None = None
    others: tuple["Waiting", ...] = ()  # more events, of which the first to come ends the wait
    condition: dict[str, Any] | None = None
    child: str | None = None
    watch: str | None = None
    turn: bool = False
    poll: Any = None
    until: datetime | None = None
    timeout_at: datetime | None = None
    probed: bool = False  # whether what happened before the subscription has been looked at

    @property
    def alternatives(self) -> tuple["Waiting", ...]:
        return (self, *self.others)


class Escalation(Struct, frozen=True):
    """The live visit's next escalation level; `due_at` is None once the last has fired."""

    level: int
    due_at: datetime | None
    attempt: int = 1
    error: "Failure | None" = None  # why its time could not be worked out


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why an attempt or an instance failed."""

    code: str
    message: str
    node: str | None = None
    details: dict[str, Any] = {}


class Renames(Struct, frozen=True, omit_defaults=True):
    """What moves to other versions have called an instance's nodes."""

    earlier: dict[str, list[str]]  # a node's former ids, the latest first
    live: tuple[int, str] | None = None  # the number of a visit that had begun, and its node then


class Permits(Struct, frozen=True, omit_defaults=True):
    """What an instance has in limit buckets, so that any process knows to free it."""

    instance: Literal["asked", "granted"] | None = None
    attempt: Literal["asked", "granted"] | None = None
    held_by: str | None = None  # the limit at which it queues, in words


class Link(Struct, frozen=True, array_like=True):
    """A definition among an instance's causes, with its latest instance there."""

    definition: str
    instance_id: str
    cycle_id: str  # the id of its earliest instance there, or of the event that started that


class Lineage(Struct, frozen=True, omit_defaults=True):
    """The starts that led to an instance, itself included. It does not grow as cycles repeat."""

    path: tuple[Link, ...]  # the earliest first; a definition that recurs cuts it back to its link
    closed: tuple[str, ...] = ()  # the definitions that were cut off
    round: int = 0  # how often that has happened


class Provenance(NamedTuple):
    """Whose data an instance or an event was given, so that an erasure finds it.

    The sources are digests, and outlast a cause that is pruned. Its own subject or owner is none.
    """

    cause_id: str | None = None  # the instance that gave it, unless that is its parent
    source: str | None = None  # of a subject
    source_owner: str | None = None


_RELAYED = "via:"


def relayed(source: str | None) -> str | None:
    """A source beyond the first hop, where the data may be anyone's."""
    return source and _RELAYED + source.removeprefix(_RELAYED)


class Origin(Struct, frozen=True, kw_only=True):
    """The columns of an instance that its start fixes. Only a move changes any."""

    definition: str
    version_id: str
    owner: str
    subject_type: str
    subject_id: str
    starter: str | None
    input: dict[str, Any]
    trigger: dict[str, Any]
    parent_id: str | None
    awaited: bool
    root_id: str
    depth: int
    created_at: datetime
    trace: str | None = None  # the W3C context of the span that started it
    renames: Renames | None = None
    expires_at: datetime | None = None  # its deadline
    lineage: Lineage | None = None  # None if it is the first of its chain
    cause_id: str | None = None  # see `Provenance`
    source: str | None = None
    source_owner: str | None = None


class Ancestor(Struct, frozen=True, omit_defaults=True):
    """An instance as the cause of others: all that they inherit from it."""

    id: str
    definition: str
    owner: str
    subject: str
    lineage: Lineage | None = None
    source: str | None = None
    source_owner: str | None = None

    @classmethod
    def of(cls, instance_id: str, origin: Origin) -> "Ancestor":
        subject = subject_key(origin.subject_type, origin.subject_id)
        inherited = origin.lineage, origin.source, origin.source_owner
        return cls(instance_id, origin.definition, origin.owner, subject, *inherited)


class State(Struct, kw_only=True, omit_defaults=True):
    """The columns of an instance that transitions change, the live attempt among them.

    Every default is None, since an omitted field is written as NULL.
    """

    id: str
    status: Status
    revision: int  # counts claims and transitions
    nudges: int  # counts wake-ups, so that one arriving during a claim is not lost
    paused: bool  # by itself or with its definition; read by claims and transitions, not written
    mark: datetime  # the event cursor: waits take events emitted after this
    chain: int  # how many starts and events led here with no pause between them
    steps: int
    failure: Failure | None = None
    cancel_reason: str | None = None
    ended_at: datetime | None = None

    node: str
    step_type: str
    visit: int
    visits: dict[str, int] | None = None  # only of nodes that can be visited again
    recent_visits: dict[str, int] | None = None  # newer counts, so that a step writes only a few
    attempt: int
    first_attempt: int  # where the budget of attempts starts
    retries: int  # manual ones
    started_at: datetime | None = None
    first_started_at: datetime | None = None
    live_input: dict[str, Any] | None = None
    live_output: dict[str, Any] | None = None
    wait: Waiting | None = None
    signal: Signal | None = None
    escalation: Escalation | None = None

    queue: str
    due_at: datetime | None = None  # claimable from then on; None while claimed or ended
    sent_at: datetime | None = None  # when a message was last sent for it
    stalled_since: datetime | None = None  # since when workers have put it back
    stall_reason: str | None = None
    priority: int | None = None  # as of when it was last let go, since it is indexed
    permits: Permits | None = None

    token: str | None = None
    worker_id: str | None = None
    deadline: datetime | None = None
    running: bool  # known to be executing, so a crash costs the attempt
    alone: bool  # was in a batch that crashed, so it may not join another

    @property
    def all_visits(self) -> dict[str, int]:
        return (self.visits or {}) | (self.recent_visits or {})


class StepRunRow(Struct, kw_only=True, omit_defaults=True):
    """One ended attempt. Written once and never changed."""

    instance_id: str
    node: str
    visit: int
    attempt: int
    number: int  # the visit's place in the instance's path, from 1
    step_type: str
    status: RunStatus
    outcome: str | None = None
    input: dict[str, Any] | None = None
    output: dict[str, Any] | None = None
    error: Failure | None = None
    started_at: datetime | None = None
    finished_at: datetime


class Hint(NamedTuple):
    """A ready visit that a worker should be told of."""

    instance_id: str
    node: str
    visit: int
    step_type: str
    queue: str
    light: bool = False  # a trigger or a wait check, of which one worker may take many


def key_node(origin: Origin, state: State) -> str:
    """The node in the live visit's keys. A visit that has begun keeps them through a move."""
    live = origin.renames and origin.renames.live
    return live[1] if live and live[0] == state.steps else state.node


def names_of(origin: Origin, node: str) -> list[str]:
    """The ids under which the step log may have this node, the latest first."""
    return [node, *(origin.renames.earlier.get(node, ()) if origin.renames else ())]


def subject_key(subject_type: str, subject_id: str) -> str:
    """A subject as events and waits name it."""
    return f"{subject_type}:{subject_id}" if subject_type else ""


ANY_SUBJECT = "*"
