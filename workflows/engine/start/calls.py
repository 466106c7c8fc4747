"""The calls that Python code and Celery messages share, from their raw arguments."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from ...db.transaction import Transaction
from ...language.arguments import identifier, optional
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import plain_object
from ...language.names import check_definition_key, check_event_key
from ...store.rows import subject_key
from ...subjects.sources import Reader, Subject
from ..runtime import CAUSE, Runtime
from ..state import commands as c
from ..state import matching
from . import causes, emits, starts

_signature = cache(inspect.signature)


def start(
    runtime: Runtime,
    definition: str,
    subject: object = None,
    input: Any = None,
    key: object = None,
    user: object = None,
    owner: object = None,
    *,
    tx: Transaction,
    check_only: bool = False,
) -> starts.Started:
    check_definition_key(definition)
    limit = runtime.settings.max_payload_bytes
    request = starts.Start(
        definition,
        input=plain_object(input, "input", "invalid_trigger_input", limit, decimals=True),
        key=optional(key, "key") or None,
        user=optional(user, "user") or None,
        check_only=check_only,
        chain=causes.next_in_chain(runtime, f"this start of {definition}"),
        cause=CAUSE.get().ancestor,
    )
    with Reader(runtime.database, tx) as reader:
        request.subject, request.owner = subject_and_owner(runtime, reader, subject, owner)
        return starts.start(runtime, tx, reader, request)


def emit(
    runtime: Runtime,
    event: str,
    payload: Any = None,
    subject: object = None,
    key: object = None,
    user: object = None,
    owner: object = None,
    *,
    tx: Transaction,
) -> emits.Emitted:
    checked = _payload(runtime, event, payload)
    with Reader(runtime.database, tx) as reader:
        found, owner_id = subject_and_owner(runtime, reader, subject, owner)
        return emits.emit(
            runtime,
            tx,
            reader,
            event,
            checked,
            subject=found,
            owner=owner_id,
            key=optional(key, "key") or None,
            user=optional(user, "user") or None,
        )


def signal(
    runtime: Runtime,
    instance_id: str,
    event: str,
    payload: Any = None,
    key: object = None,
    owner: object = None,
    *,
    tx: Transaction,
) -> emits.Emitted:
    return emits.signal(
        runtime,
        tx,
        instance_key(instance_id),
        event,
        _payload(runtime, event, payload),
        owner=optional(owner, "owner") or None,
        key=optional(key, "key") or None,
    )


def touch(runtime: Runtime, subject: object, owner: object = None, *, tx: Transaction) -> None:
    with Reader(runtime.database, tx) as reader:
        found, _ = subject_and_owner(runtime, reader, subject, owner)
    if found:
        matching.wake_waiters_on_commit(
            runtime, tx, c.SUBJECT_CHANGED, subject_key(found.type, found.id)
        )


def bind(call: Callable[..., Any], args: Sequence[Any], kwargs: object) -> dict[str, Any]:
    """Arguments that came as data, by name, for one of the calls above."""
    if not isinstance(kwargs, Mapping):
        raise StepwellError("invalid_argument", f"expected keywords, not {type(kwargs).__name__}")
    signature = _signature(call)
    known = [name for name, each in signature.parameters.items() if each.kind != each.KEYWORD_ONLY][
        1:
    ]
    for name in kwargs.keys() - set(known):
        hint = did_you_mean(name, known)
        raise StepwellError("invalid_argument", f'{call.__name__} takes no "{name}"{hint}')
    try:
        bound = signature.bind(None, *args, **kwargs, tx=None).arguments
    except TypeError as error:
        raise StepwellError("invalid_argument", f"{call.__name__}: {error}") from None
    return {name: bound[name] for name in known if name in bound}


def instance_key(instance_id: object) -> str:
    """A ULID is the same in either case."""
    return identifier(instance_id, "the instance's id").lower()


def _payload(runtime: Runtime, event: str, payload: object) -> dict[str, Any]:
    check_event_key(event)
    return plain_object(payload, "payload", "invalid_payload", runtime.settings.max_payload_bytes)


def subject_and_owner(
    runtime: Runtime, reader: Reader, subject: object, owner: object
) -> tuple[Subject | None, str]:
    owner_id = optional(owner, "owner")
    if subject is None:
        return None, owner_id
    with runtime.acting_for(owner_id):
        found = runtime.subjects.find(reader, subject, owner_id)
    return found, owner_id or (found.owner if found else "")
