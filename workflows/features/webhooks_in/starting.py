"""A delivery at a definition's address starts an instance."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...engine.start import starts
from ...language.errors import StepwellError
from ...language.names import spelled
from ...language.values import dig
from ...store import definitions
from ...subjects.sources import Reader
from . import addresses, queries, subjects, triggers
from .deliveries import Accepted, Delivery, idempotency_key, read_payload, take_once, unknown_hook
from .queries import StoredHook
from .verifiers import Verifiers, delivery_id

_NOT_ACTIVE = ("unknown_definition", "definition_not_active", "trigger_mismatch")


def receive(runtime: Runtime, hook_id: str, delivery: Delivery) -> Accepted:
    if not spelled(hook_id, addresses.ADDRESS):
        raise unknown_hook()
    with runtime.database.open() as tx:
        hook = queries.at(tx, hook_id)
    if hook is None:
        raise unknown_hook()
    signed = replace(delivery, secrets=addresses.secrets_in_force(runtime, hook))
    verified = runtime.feature(Verifiers).verify(hook.verifier, signed)

    with runtime.database.open() as tx, Reader(runtime.database, tx) as reader:
        definition, trigger = _target(runtime, tx, hook)
        payload = read_payload(runtime, delivery.body)
        sent_id = delivery_id(hook.verifier, verified, delivery, payload)
        request = starts.Start(
            definition.key,
            "webhook",
            owner=hook.owner,
            trigger={"payload": payload},
            key=_key(trigger, delivery, payload, sent_id),
        )
        absent = _add_subject(runtime, reader, request, definition, trigger)

        def find() -> definitions.DefinitionRow:
            if absent:  # raised inside `start`, which still answers a repeat
                raise absent
            return starts.find_definition(tx, definition.key, request.owner)

        def start() -> Accepted:
            try:
                started = starts.start(runtime, tx, reader, request, find)
            except StepwellError as error:
                if error.code in _NOT_ACTIVE:
                    raise unknown_hook() from error
                raise
            return Accepted(started.id, started.created)

        route = f"hook:{hook.definition}:{len(hook.owner)}:{hook.owner}:{hook.endpoint}"
        return take_once(runtime, tx, route, delivery, verified, start)


def _target(
    runtime: Runtime, tx: Transaction, hook: StoredHook
) -> tuple[definitions.DefinitionRow, Mapping[str, Any]]:
    if hook.endpoint:
        definition = triggers.at_endpoint(runtime, tx, hook.endpoint, hook.owner)
    else:
        definition = definitions.in_effect(tx, hook.definition, hook.owner)
    if definition is None or definition.status != "active":
        raise unknown_hook()
    trigger = triggers.trigger_of(runtime, tx, definition)
    if trigger is None or triggers.endpoint_of(trigger) != hook.endpoint:
        raise unknown_hook()
    return definition, trigger


def _key(
    trigger: Mapping[str, Any], delivery: Delivery, payload: dict[str, Any], sent_id: object
) -> str:
    if "idempotency" not in trigger or (triggers.endpoint_of(trigger) and sent_id is not None):
        return idempotency_key(sent_id, "the delivery's id")
    kind, _, name = trigger["idempotency"]["from"].partition(":")
    if kind == "header":
        return idempotency_key(delivery.headers.get(name), f"the header {name}")
    return idempotency_key(dig(payload, name), f"payload.{name}")


def _add_subject(
    runtime: Runtime,
    reader: Reader,
    request: starts.Start,
    definition: definitions.DefinitionRow,
    trigger: Mapping[str, Any],
) -> StepwellError | None:
    """Gives the refusal if there is no such subject."""
    if "subject" not in trigger:
        return None
    name, value = (
        trigger["subject"]["lookup"],
        dig(request.trigger, trigger["subject"]["value"]["ref"]),
    )
    try:
        request.subject = subjects.look_up(
            runtime, reader, definition.subject_type, name, value, request.owner
        )
    except StepwellError as error:
        if error.code != "subject_missing":
            raise
        return error
    request.owner = request.owner or request.subject.owner
    return None
