"""A delivery at a name that the host registered becomes an event."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...engine.start import calls
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...language.names import DEFINITION_KEY, IN_WORDS, spelled
from ...store.keys import digest
from ...subjects.sources import missing
from .deliveries import Accepted, Delivery, read_payload, take_once, unknown_hook
from .verifiers import (
    BUILT_IN,
    UNSIGNED,
    HostVerifier,
    Verifiers,
    check_function,
    check_secret,
    delivery_id,
)

ToEvent = Callable[[Delivery], Mapping[str, Any] | None]


@dataclass(frozen=True, slots=True)
class Webhook:
    verifier: str | HostVerifier
    to_event: ToEvent
    secrets: tuple[str, ...] = field(repr=False)


class Webhooks:
    def __init__(self, runtime: Runtime) -> None:
        self._verifiers = runtime.feature(Verifiers)
        self.by_name: dict[str, Webhook] = {}

    def add(
        self,
        name: str,
        verifier: str | HostVerifier,
        to_event: ToEvent,
        secret: str | Sequence[str] | None,
    ) -> None:
        if not spelled(name, DEFINITION_KEY):
            raise StepwellError(
                "invalid_argument",
                f"a webhook's name is {IN_WORDS[DEFINITION_KEY]}, not {shown(name)}",
            )
        if name in self.by_name:
            raise StepwellError("invalid_argument", f'there is already a webhook "{name}"')
        check_function(to_event, "to_event")
        if callable(verifier):
            check_function(verifier, "verify")
        else:
            self._verifiers.check_name(verifier)
        given = () if secret is None else secret if isinstance(secret, list | tuple) else [secret]
        secrets = tuple(check_secret(verifier, each) for each in given)
        if verifier in list(BUILT_IN) and bool(secrets) == (verifier == UNSIGNED):
            needs = "takes no secret" if secrets else "needs the sender's secret"
            raise StepwellError("invalid_secret", f'webhook "{name}": verify="{verifier}" {needs}')
        self.by_name[name] = Webhook(verifier, to_event, secrets)


def receive(runtime: Runtime, name: str, delivery: Delivery) -> Accepted:
    webhook = runtime.feature(Webhooks).by_name.get(name)
    if webhook is None:
        raise unknown_hook()
    signed = replace(delivery, secrets=webhook.secrets)
    verified = runtime.feature(Verifiers).verify(webhook.verifier, signed)
    payload = read_payload(runtime, delivery.body)
    sent_id = delivery_id(webhook.verifier, verified, delivery, payload)

    event = webhook.to_event(replace(delivery, payload=payload))
    if event is None:
        return Accepted(None, created=False)
    try:
        arguments = {"payload": payload} | calls.bind(calls.emit, [], event)
    except StepwellError as error:
        raise StepwellError("invalid_event", f'to_event of "{name}": {error.message}') from None
    if arguments.get("key") is None:
        arguments["key"] = digest(name, str(sent_id or delivery.body.decode("latin-1")))
    with runtime.database.open() as tx:
        route = f"webhook:{name}"
        return take_once(
            runtime, tx, route, delivery, verified, lambda: _emit(runtime, tx, arguments)
        )


def _emit(runtime: Runtime, tx: Transaction, arguments: dict[str, Any]) -> Accepted:
    try:
        emitted = calls.emit(runtime, **arguments, tx=tx)
    except StepwellError as error:
        if error.code == "subject_owner_mismatch":
            raise missing(*error.details["subject"]) from None
        raise
    for refusal in emitted.failed.values():
        if refusal.code == "owner_paused":  # roll back, so that the sender's retry makes the start
            raise refusal
    return Accepted(emitted.id, emitted.created)
