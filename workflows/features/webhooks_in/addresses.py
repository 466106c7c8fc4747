"""A definition's address and secret: making them, and changing them."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ...db.transaction import Transaction
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...engine.start.starts import find_definition
from ...language.errors import StepwellError
from ..delivery.secrets import check_overlap, new_secret, overlaps
from . import queries, triggers
from .queries import StoredHook
from .verifiers import STANDARD, UNSIGNED, Verifiers, check_secret

ADDRESS = r"[0-9a-f]{40}"


@dataclass(frozen=True, slots=True)
class Hook:
    """`url` is None without STEPWELL_PUBLIC_URL; `path` is relative to the web app."""

    id: str
    definition: str
    owner: str | None
    endpoint: str | None
    path: str
    url: str | None
    verify: str
    secret: str | None = field(repr=False)
    old_secret_until: datetime | None


def find(runtime: Runtime, tx: Transaction, key: str, owner: str) -> StoredHook:
    """The address at which `owner` reaches the definition, made if there is none."""
    trigger = triggers.trigger_of(runtime, tx, find_definition(tx, key, owner))
    if trigger is None:
        raise StepwellError(
            "trigger_mismatch", f"{key} has no published version with a webhook trigger"
        )
    endpoint = triggers.endpoint_of(trigger)
    holder = endpoint and triggers.at_endpoint(runtime, tx, endpoint, owner)
    if holder and holder.key != key:
        raise StepwellError(
            "webhook_endpoint_taken", f'the endpoint "{endpoint}" now starts {holder.key}'
        )
    place = {"owner": owner, "definition": "" if endpoint else key, "endpoint": endpoint}
    if row := queries.of(tx, **place):
        return row
    keyring = _ready(runtime, tx)
    made = to_store(keyring, _new_address()) | {"secret": keyring.encrypt(new_secret())}
    return queries.create(tx, **place, **made, verifier=STANDARD)


def to_store(keyring: Keyring, address: str) -> dict[str, str]:
    return {"id": queries.digest_of(address), "address": keyring.encrypt(address)}


def view(runtime: Runtime, key: str, row: StoredHook) -> Hook:
    decrypt = runtime.feature(Keyring).decrypt
    address = decrypt(row.address or row.id)
    path, base = f"/hooks/{address}", runtime.settings.public_url
    return Hook(
        id=address,
        definition=key,
        owner=row.owner or None,
        endpoint=row.endpoint or None,
        path=path,
        url=base.rstrip("/") + path if base else None,
        verify=row.verifier,
        secret=decrypt(row.secret),
        old_secret_until=row.old_until if overlaps(row.old_until, row.now) else None,
    )


def secrets_in_force(runtime: Runtime, row: StoredHook) -> tuple[str, ...]:
    held = (row.secret, row.old_secret if overlaps(row.old_until, row.now) else None)
    return tuple(runtime.feature(Keyring).decrypt(secret) for secret in held if secret)


def rotate_address(runtime: Runtime, tx: Transaction, row: StoredHook) -> StoredHook:
    return queries.change(tx, row, **to_store(_ready(runtime, tx), _new_address()))


def rotate_secret(
    runtime: Runtime, tx: Transaction, row: StoredHook, secret: str | None, overlap: timedelta
) -> StoredHook:
    check_overlap(overlap)
    row = queries.lock(tx, row)
    if row.verifier == UNSIGNED:
        raise StepwellError("invalid_secret", "an unsigned webhook has no secret to rotate")
    fresh = _encrypted(runtime, tx, _secret_for(row.verifier, secret))
    old, until = (row.secret, row.now + overlap) if overlap else (None, None)
    return queries.change(tx, row, secret=fresh, old_secret=old, old_until=until)


def configure(
    runtime: Runtime, tx: Transaction, row: StoredHook, verifier: str, secret: str | None
) -> StoredHook:
    """Setting what is set already changes nothing, so a deploy script may run it each time."""
    runtime.feature(Verifiers).check_name(verifier)
    row = queries.lock(tx, row)
    if verifier == row.verifier and secret in (None, runtime.feature(Keyring).decrypt(row.secret)):
        return row
    fresh = _encrypted(runtime, tx, _secret_for(verifier, secret))
    return queries.change(tx, row, verifier=verifier, secret=fresh, old_secret=None, old_until=None)


def _secret_for(verifier: str, given: str | None) -> str | None:
    if verifier == UNSIGNED:
        if given is not None:
            raise StepwellError("invalid_secret", "an unsigned webhook takes no secret")
        return None
    if given is not None:
        return check_secret(verifier, given)
    if verifier == "stripe":
        raise StepwellError("invalid_secret", "Stripe makes the secret itself; give its secret")
    return new_secret()


def _encrypted(runtime: Runtime, tx: Transaction, secret: str | None) -> str | None:
    return secret and _ready(runtime, tx).encrypt(secret)


def _ready(runtime: Runtime, tx: Transaction) -> Keyring:
    keyring = runtime.feature(Keyring)
    keyring.require(tx, "a hook's secret or address")
    return keyring


def _new_address() -> str:
    return secrets.token_hex(20)
