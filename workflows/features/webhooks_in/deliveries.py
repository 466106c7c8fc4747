"""A delivery, and what every route does with one after it is verified."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.arguments import MAX_LENGTH
from ...language.errors import StepwellError
from ...language.jsondata import parse, plain_object, shown
from ...store.keys import digest
from . import queries


@dataclass(frozen=True, slots=True, repr=False)
class Delivery:
    """One request. `headers` are found in any case, and `body` is as it was sent.

    A verifier also gets the `secrets` in force, and `to_event` the parsed `payload`.
    """

    headers: Mapping[str, str]
    body: bytes
    secrets: tuple[str, ...] = ()
    payload: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Verified:
    """What a verifier found.

    `id` is the sender's name for the delivery. `signed` is what the signature covers besides the
    body: deliveries alike in both count as one, whatever their other headers say. With None, no
    such comparison is made. `expires` is false if the signature stays good for ever.
    """

    id: str | None = None
    signed: str | None = None
    expires: bool = True


class Accepted(NamedTuple):
    """The instance or event that a delivery led to, if any."""

    id: str | None
    created: bool


def unknown_hook() -> StepwellError:
    return StepwellError("unknown_hook", "no webhook is active at this address")


def read_payload(runtime: Runtime, body: bytes) -> dict[str, Any]:
    try:
        document = parse(body, "the body")
        if not isinstance(document, dict):
            raise StepwellError("invalid_payload", "the body must be a JSON object")
        return plain_object(
            document, "payload", "invalid_payload", runtime.settings.max_payload_bytes
        )
    except StepwellError as error:
        code = "payload_too_large" if "max_bytes" in error.details else "invalid_payload"
        raise StepwellError(code, error.message, error.details) from None


def idempotency_key(value: object, place: str) -> str:
    text = str(value) if type(value) in (str, int) else ""
    if not 0 < len(text) <= MAX_LENGTH or "\0" in text:
        found = "it is missing" if value is None else f"it is {shown(value)}"
        raise StepwellError(
            "missing_idempotency_key",
            f"{place} must be an integer or text of 1 to {MAX_LENGTH} characters; {found}",
        )
    return text


def take_once(
    runtime: Runtime,
    tx: Transaction,
    route: str,
    delivery: Delivery,
    verified: Verified,
    take: Callable[[], Accepted],
) -> Accepted:
    """Call `take` unless the same signed content has led to something before.

    An idempotency key cannot do this alone, as it may come from a header that nobody signed.
    """
    if verified.signed is None:
        return take()
    settings = runtime.settings
    kept = max(settings.keys_kept, timedelta(seconds=2 * settings.webhook_window))
    receipt = digest(route, digest(verified.signed), delivery.body.decode("latin-1"))
    if first := queries.lock_receipt(tx, receipt):
        return Accepted(first, created=False)
    accepted = take()
    if accepted.id is None:
        queries.drop_receipt(tx, receipt)
    else:
        queries.keep_receipt(
            tx, receipt, accepted.id, tx.now() + kept if verified.expires else None
        )
    return accepted
