"""Starting an instance: one path for callers, events, schedules and parents."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...language.conditions import holds
from ...language.errors import StepwellError, did_you_mean
from ...language.inputs import check_input, scaled_decimals
from ...language.names import check_definition_key
from ...language.scope import Scope
from ...store import bursts, definitions, instances
from ...store.definitions import DefinitionRow
from ...store.instances import Instance, Line
from ...store.keys import digest, new_id
from ...store.rows import Ancestor, Hint, Provenance, subject_key
from ...subjects.sources import Reader, Subject
from ..runtime import Runtime
from ..settings import QUEUE
from ..state import operations, pauses
from ..state.program import Program
from . import causes
from .remembered import Published, Remembered
from .timing import UNTIMED, Timing, timing_of

_TRIES = 5


@dataclass(frozen=True, slots=True)
class Started:
    """`id` is None when the start was skipped, and `skipped` then says why."""

    id: str | None
    created: bool
    skipped: str | None = None


class ByEvent(NamedTuple):
    """The event behind a start."""

    id: str
    subject: str
    in_cycle: bool  # whether any definition that it starts is among its causes


@dataclass(slots=True)
class Start:
    definition: str
    kind: str = "manual"
    owner: str = ""
    subject: Subject | None = None
    input: dict[str, Any] = field(default_factory=dict)
    trigger: dict[str, Any] = field(default_factory=dict)
    key: str | None = None
    user: str | None = None
    chain: int = 0
    cause: Ancestor | None = None
    event: ByEvent | None = None
    parent: Instance | None = None
    awaited: bool = False
    check_only: bool = False

    @property
    def in_cycle(self) -> bool:
        if self.event:
            return self.event.in_cycle
        return bool(self.cause and causes.recurring(self.cause, [self.definition]))

    def provenance(self) -> Provenance:
        if not (self.input or self.key or self.trigger.get("payload")):
            return Provenance()
        subject = subject_key(self.subject.type, self.subject.id) if self.subject else ""
        about = self.event.subject if self.event else ""
        found = causes.provenance(self.cause, subject, self.owner, about)
        return found._replace(cause_id=None) if self.parent else found


def find_definition(
    tx: Transaction, key: str, owner: str, *, app_wide: bool = True
) -> DefinitionRow:
    check_definition_key(key)
    found = definitions.in_effect(tx, key, owner) if app_wide else definitions.get(tx, key, owner)
    if found is None:
        raise unknown_definition(tx, key, owner)
    return found


def unknown_definition(tx: Transaction, key: str, owner: str) -> StepwellError:
    deleted = {row.owner for row in definitions.listed(tx, [owner, ""], key, deleted=True)}
    if owner in deleted:
        return StepwellError("unknown_definition", f'"{key}" is deleted; restore it first')
    known = [row.key for row in definitions.listed(tx, [owner, ""]) if row.key != key]
    whose = f' for the owner "{owner}"' if owner else ""
    hint = "; the app-wide one is deleted; restore it" if deleted else did_you_mean(key, known)
    return StepwellError("unknown_definition", f'there is no definition "{key}"{whose}{hint}')


def start(
    runtime: Runtime,
    tx: Transaction,
    reader: Reader,
    request: Start,
    find: Callable[[], DefinitionRow] | None = None,
) -> Started:
    """Store the instance, ready at its trigger. A refusal or a skip stores nothing."""
    key_digest = request.key and digest(
        request.definition, request.owner, request.kind, request.key
    )

    def first_with_key() -> Started | None:
        """A repeat gets the first instance even if it could not have been started now."""
        kept = runtime.settings.keys_kept
        first = key_digest and instances.key_holder(tx, key_digest, kept)
        return Started(first, created=False) if first else None

    remembered = runtime.local(Remembered)
    published = remembered.find(request.definition, request.owner)
    if published and not (find or request.check_only):
        try:
            if started := _start_version(runtime, tx, reader, request, published, key_digest):
                return started
        except DatabaseUnavailable:
            raise
        except StepwellError:
            pass  # the present version may accept it
        remembered.forget(published)
    for _ in range(_TRIES):
        try:
            definition = find() if find else find_definition(tx, request.definition, request.owner)
            remembered.note(published := _published(runtime, tx, definition))
            started = _start_version(runtime, tx, reader, request, published, key_digest)
        except StepwellError:
            if repeated := first_with_key():
                return repeated
            raise
        if started:
            return started if started.id else first_with_key() or started
    raise StepwellError("definition_changing", f"{request.definition} keeps being replaced")


def _published(runtime: Runtime, tx: Transaction, definition: DefinitionRow) -> Published:
    if definition.status != "active":
        why = "is retired" if definition.status == "retired" else "has never been published"
        raise StepwellError("definition_not_active", f"{definition.key} {why}")
    return Published(definition, runtime.program(tx, definition.published_id))


def _start_version(
    runtime: Runtime,
    tx: Transaction,
    reader: Reader,
    request: Start,
    published: Published,
    key_digest: str | None,
) -> Started | None:
    """None if the definition was published or retired meanwhile, or another opened the burst."""
    definition, program = published
    graph, subject = program.graph, request.subject
    check(program, definition, request)
    runtime.subjects.refuse_if_private(definition.subject_type, program.owner)
    if request.parent is None:  # a running parent goes on
        pauses.refuse_if_paused(tx, request.owner)
    given = checked_input(runtime, program, request) if request.kind == "manual" else {}
    condition, timed = graph.trigger.config.get("condition"), graph.debounce or graph.deadline
    scope = _scope_of(runtime, tx, reader, program, request, given) if condition or timed else None
    if scope and condition:
        with runtime.acting_for(request.owner):
            if not holds(condition, scope):
                return Started(None, created=False, skipped="condition_false")
    if request.check_only:
        return Started(None, created=False)
    if request.in_cycle and not request.event:  # an event is refused as a whole
        causes.check_branching(runtime, tx, request.cause, definition.key)

    active = []
    if graph.one_per_subject and subject:
        active = instances.lock_line(
            tx, Line(definition.key, request.owner, subject.type, subject.id)
        )
    timing = UNTIMED
    if scope and timed:
        series = _series(definition, request) if graph.debounce and not key_digest else None
        with runtime.acting_for(request.owner):
            timing = timing_of(runtime, tx, scope, series)
    if timing.burst and timing.gathering:
        last = {"trigger": request.trigger, "starter": request.user, "chain": request.chain}
        last |= request.provenance()._asdict()
        bursts.extend(tx, timing.burst, **last, due_at=timing.due_at, expires_at=timing.expires_at)
        return Started(timing.gathering, created=False)
    if active and graph.one_per_subject == "skip":
        return Started(None, created=False, skipped="subject_busy")

    started = _insert(runtime, tx, request, published, given, key_digest, timing)
    if started and started.created and graph.one_per_subject == "replace":
        for other in active:
            operations.cancel_if_active(runtime, tx, other, f"replaced by {started.id}")
    return started


def _series(definition: DefinitionRow, request: Start) -> tuple[str, ...]:
    """Owners and subjects never share a burst, since an instance has only one of each."""
    subject_id = request.subject.id if request.subject else ""
    return definition.id, request.trigger["event"], request.owner, subject_id


def _insert(
    runtime: Runtime,
    tx: Transaction,
    request: Start,
    published: Published,
    given: dict[str, Any],
    key_digest: str | None,
    timing: Timing,
) -> Started | None:
    definition, graph = published.definition, published.program.graph
    instance_id, subject, parent = new_id(), request.subject, request.parent
    lineage = None
    if request.cause or request.event:
        first_id = request.event.id if request.event else instance_id
        lineage = causes.descend(request.cause, definition.key, instance_id, first_id)
    values = {
        "id": instance_id,
        "definition": definition.key,
        "definition_id": definition.id,
        "version_id": definition.version_id,
        "owner": request.owner,
        "subject_type": subject.type if subject else "",
        "subject_id": subject.id if subject else "",
        "starter": request.user,
        "key": request.key,
        "digest": key_digest or timing.burst,
        "input": given,
        "trigger": request.trigger,
        "parent_id": parent and parent.state.id,
        "awaited": request.awaited,
        "root_id": parent.origin.root_id if parent else instance_id,
        "depth": parent.origin.depth + 1 if parent else 0,
        "chain": request.chain,
        "lineage": lineage,
        **request.provenance()._asdict(),
        "node": graph.trigger.id,
        "queue": QUEUE,
        "renames": None,
        "priority": graph.priority or None,
        "due_at": timing.due_at,
        "expires_at": timing.expires_at,
    }
    if in_cycle := request.in_cycle:
        tx.atomic()
    with runtime.observer.starting(instance_id, definition.key, request.kind) as trace:
        holder = instances.insert(tx, values | {"trace": trace}, runtime.settings.keys_kept)
    if holder != instance_id:
        return Started(holder, created=False) if holder and not timing.burst else None
    if lineage and in_cycle:
        causes.count(tx, request.cause, lineage)
    if not timing.burst:
        hint = Hint(instance_id, graph.trigger.id, 1, "trigger", QUEUE, light=not graph.priority)
        tx.after_commit(lambda: runtime.dispatcher.send([hint]))
    return Started(instance_id, created=True)


def check(program: Program, definition: DefinitionRow, request: Start) -> None:
    graph, key = program.graph, definition.key
    if graph.trigger_kind != request.kind:
        raise StepwellError(
            "trigger_mismatch",
            f"{key} has the trigger kind {graph.trigger_kind}, so no {request.kind} start runs it",
        )
    given_type = request.subject.type if request.subject else ""
    if given_type != definition.subject_type:
        wanted = f'a subject of type "{definition.subject_type}"' if definition.subject_type else ""
        got = f'a "{given_type}"' if given_type else "none"
        raise StepwellError(
            "subject_type_mismatch", f"{key} takes {wanted or 'no subject'}, but got {got}"
        )
    if graph.actor == "on_behalf_of" and request.user is None:
        raise StepwellError(
            "missing_triggering_user", f"{key} acts on behalf of its starter, so it needs a user"
        )


def checked_input(runtime: Runtime, program: Program, request: Start) -> dict[str, Any]:
    graph = program.graph
    if (form := graph.trigger.config.get("form")) is not None:
        if form not in runtime.forms:
            raise StepwellError("unknown_form", f'this process has no form "{form}"')
        return runtime.forms[form](request.input) | scaled_decimals(graph, request.input)
    given = check_input(graph, request.input)
    for name, declared in graph.inputs.items():
        user = given.get(name) if declared.field.type == "party" else None
        if user is not None and not runtime.knows_user(str(user), request.owner):
            message = f'{name}: there is no user "{user}"'
            raise StepwellError("invalid_trigger_input", message, {name: message})
    return given


def _scope_of(
    runtime: Runtime,
    tx: Transaction,
    reader: Reader,
    program: Program,
    request: Start,
    given: dict[str, Any],
) -> Scope:
    return runtime.scope(
        program.graph,
        tx.now(),
        reader,
        request.owner,
        input=given,
        trigger=request.trigger,
        starter=request.user,
        subject=request.subject,
    )
