"""What the outbox tells the application: lifecycle events and steps' cancel hooks."""

import inspect
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from ...db.transaction import Transaction
from ...language.errors import StepwellError, did_you_mean
from ...steps.results import Effect
from ...store import instances
from ...store.rows import Ancestor, Renames
from ...subjects.registry import GONE
from ..execute import effects
from ..execute.loop import call_host
from ..execute.watched import WatchedAttempt
from ..runtime import CAUSE, Cause, Runtime
from ..state.apply import enqueue

_ROLLOUT = timedelta(days=1)  # after this, a listener that no worker had is taken to be gone

NAMES = (
    "instance.started",
    "instance.waiting",
    "instance.resumed",
    "instance.completed",
    "instance.failed",
    "instance.cancelled",
    "instance.retried",
    "step.started",
    "step.completed",
    "step.failed",
    "escalation.triggered",
    "escalation.failed",
    "definition.draft_saved",
    "definition.published",
    "definition.retired",
)


class LifecycleEvent(msgspec.Struct, frozen=True):
    """What a `@wf.on` listener gets. The keys of `data` can be read as attributes too."""

    name: str
    at: datetime
    definition: str
    owner: str | None
    data: dict[str, Any]
    instance_id: str | None = None
    subject: tuple[str, str] | None = None
    node: str | None = None

    def __getattr__(self, name: str) -> Any:
        if name in self.data:
            return self.data[name]
        raise AttributeError(f"{self.name} has no {name!r}")


def listen(runtime: Runtime, name: str, listener: Callable[[LifecycleEvent], object]) -> None:
    if name not in NAMES:
        raise StepwellError(
            "unknown_lifecycle_event", f'there is no event "{name}"{did_you_mean(name, NAMES)}'
        )
    try:
        inspect.signature(listener, follow_wrapped=False).bind(name)
    except TypeError:
        raise StepwellError(
            "invalid_argument", f"a listener for {name} takes one argument"
        ) from None
    except ValueError:  # a built-in that does not say
        pass
    runtime.listeners.setdefault(name, []).append(listener)


def announce(
    runtime: Runtime, tx: Transaction, name: str, definition: str, owner: str, **data: Any
) -> None:
    """For events about a definition; `decide` announces those about an instance."""
    if name in runtime.listeners:
        event = LifecycleEvent(name, tx.now(), definition, owner or None, data)
        cause = CAUSE.get()
        payload = {"event": event, "chain": cause.chain, "cause": cause.ancestor, "wanted": True}
        enqueue(runtime, tx, [("lifecycle", payload)], owner=owner)


def tell_listeners(runtime: Runtime, payload: dict[str, Any]) -> None:
    """A listener that fails is called again later, and holds up none of the others."""
    event = msgspec.convert(payload["event"], LifecycleEvent)
    unheard = payload["wanted"] and event.name not in runtime.listeners
    if unheard and runtime.clock.now() - event.at < _ROLLOUT:
        raise StepwellError("unknown_listener", f"this worker has no listener for {event.name}")
    told, errors = payload.setdefault("told", []), []
    ancestor = msgspec.convert(payload.get("cause"), Ancestor | None)
    outer = CAUSE.set(Cause(runtime, payload["chain"], ancestor=ancestor))
    try:
        for place, listener in enumerate(runtime.listeners.get(event.name, ())):
            name = f"{place}:{getattr(listener, '__qualname__', '')}"
            if name in told:
                continue
            try:
                with runtime.acting_for(event.owner or ""):
                    call_host(runtime, listener, event)
            except Exception as error:
                errors.append(error)
            else:
                told.append(name)
    finally:
        CAUSE.reset(outer)
    if errors:
        raise errors[0]


def call_cancel_hook(runtime: Runtime, payload: dict[str, Any]) -> None:
    with runtime.database.open() as tx:
        instance = instances.get(tx, payload["instance_id"])
        if instance is None:
            return
        program = runtime.program(tx, payload["version"])
    node = program.graph.nodes[payload["node"]]
    step = runtime.catalogue.get(node.type)
    if step is None:
        raise StepwellError("unknown_step_type", f'this worker has no step type "{node.type}"')
    if not step.has_cancel:
        return
    # The instance may have gone on or been moved since, so the payload says which visit is meant.
    renames = msgspec.convert(payload["renames"], Renames | None)
    origin = replace(instance.origin, version_id=payload["version"], renames=renames)
    place = {name: payload[name] for name in ("node", "visit", "attempt")}
    state = replace(instance.state, **place, steps=payload["number"], token=None)
    attempt = WatchedAttempt(runtime, program, origin, state, {node.id: payload["output"] or {}})
    runtime.observer.cancelling(attempt)
    with attempt.entered():
        try:
            attempt.load_subject()
        except StepwellError as error:  # the subject's going may be the very reason
            if error.code not in GONE:
                raise
        if isinstance(effect := attempt.call(step.cancel, attempt.context()), Effect):
            effects.perform(attempt, "cancel", [effect])
