"""What can happen to an instance, and the transition that `decide` answers with."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ...steps.results import Complete, End, Signal
from ...store.claims import Lease
from ...store.rows import (
    Escalation,
    Failure,
    Origin,
    Renames,
    State,
    StepRunRow,
    Subscription,
    Tenure,
    Waiting,
)


@dataclass(slots=True)
class Begin:
    """The live attempt starts."""


@dataclass(slots=True)
class Completed:
    result: Complete | End
    input: dict[str, Any] | None


@dataclass(slots=True)
class Failed:
    failure: Failure
    retryable: bool = False
    not_before: datetime | None = None
    input: dict[str, Any] | None = None
    exception: Exception | None = None  # for logs and Celery's signals


@dataclass(slots=True)
class Waits:
    wait: Waiting
    input: dict[str, Any] | None
    output: dict[str, Any]
    escalation: Escalation | None  # the first level, if the chain begins now


@dataclass(slots=True)
class Fired:
    """The wait is over. `at` is when its event was emitted or its time fell due."""

    signal: Signal
    at: datetime | None = None
    event_id: str | None = None
    chain: int | None = None  # the depth to go on from, if not the instance's own


@dataclass(slots=True)
class StillWaiting:
    declined: list[str]  # events that `where` turned down
    escalation: Escalation | None


@dataclass(slots=True)
class Held:
    """The instance, its definition or its owner is paused, so it sleeps until it is woken."""


@dataclass(slots=True)
class Deferred:
    """It may not go on, and sleeps until a limit has room or the sweep fails it at its deadline."""


@dataclass(slots=True)
class Expire:
    """The instance's deadline has passed."""


@dataclass(slots=True)
class Escalated:
    failed: Failed | None
    output: dict[str, Any]
    following: Escalation


@dataclass(slots=True)
class Hold:
    """The worker keeps the instance. With `running`, it runs this visit next and on its own."""

    lease: Lease
    running: bool


@dataclass(slots=True)
class Release:
    """The worker hands the visit back to the broker."""


@dataclass(slots=True)
class PutBack:
    """This worker cannot run the visit now. That costs no attempt."""

    reason: str


@dataclass(slots=True)
class Lost:
    """The claim has outlived its worker, its deadline or its instance."""


@dataclass(slots=True)
class Cancel:
    reason: str | None


@dataclass(slots=True)
class Retry:
    """An operator gives the failed step a fresh budget of attempts."""


@dataclass(slots=True)
class Skip:
    """An operator gives the live or failed step its result."""

    result: Complete
    tidied: bool = False  # its caller closes what the visit has open, so no cancel hook is due


@dataclass(slots=True)
class Move:
    """Go on under another version. It is decided with that version's program and node."""

    version_id: str
    renames: Renames | None
    visits: dict[str, int]
    waits_anew: bool  # the step is entered again, to wait as the new version says
    escalation: Escalation | None


Outcome = Completed | Failed | Waits | Fired | StillWaiting | Held | Escalated | PutBack
Command = Outcome | Begin | Hold | Release | Lost | Cancel | Retry | Skip | Move | Deferred | Expire


@dataclass(slots=True)
class Subscribe:
    subscription: Subscription | None  # None ends the subscription


@dataclass(slots=True)
class TakeEvent:
    event_id: str


@dataclass(slots=True)
class DeclineEvents:
    event_ids: list[str]


@dataclass(slots=True)
class WakeWaiters:
    """Wake the waits on one of the engine's own events, to check again for themselves."""

    name: str
    subject: str


@dataclass(slots=True)
class Deliver:
    kind: str
    payload: dict[str, Any]


@dataclass(slots=True)
class LogEscalation:
    values: dict[str, Any]


@dataclass(slots=True)
class ChangeVersion:
    version_id: str
    renames: Renames | None


@dataclass(slots=True)
class SpendPermit:
    """A rate's permit is used now, and counts for one window more."""

    tenure: Tenure
    window: timedelta


@dataclass(slots=True)
class FreePermits:
    tenures: list[Tenure]


@dataclass(slots=True)
class LiftDeadline:
    pass


Write = (
    Subscribe
    | TakeEvent
    | DeclineEvents
    | WakeWaiters
    | Deliver
    | LogEscalation
    | ChangeVersion
    | SpendPermit
    | FreePermits
    | LiftDeadline
)

SUBJECT_CHANGED, CHILD_ENDED, TURN_ENDED = "@changed", "@ended", "@turn"


@dataclass(slots=True)
class Transition:
    """An instance's next state, and the rows that must commit with it."""

    origin: Origin
    state: State
    runs: list[StepRunRow] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
