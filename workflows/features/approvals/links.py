"""Signed, expiring links, each of which lets one person decide one approval.

Revision 0001's code signed them with STEPWELL_SECRET_KEY itself, or without it with a stored key,
whose links a new setting withdrew. Only the links in its notifications show which key it last used.
"""

import hmac
import logging
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from secrets import token_urlsafe
from typing import Any, NamedTuple

import msgspec

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.execute.effects import LackingHere
from ...engine.keyring import Keyring, key_id
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...store import last_runs, secrets
from ..notifications.queries import inbox as notifications

log = logging.getLogger("stepwell")

PATH = "/approve"

_KEY_NAME = "approval_links"
_KEPT = f"{_KEY_NAME}:"  # then the Unix time until which the key counts, ":" and the key's id
_WITHDRAWN = "links_withdrawn"
_DAY = 86_400
# The signature is last and in hex, as mail readers leave a final "-" or "_" out of a link.
_TOKEN = re.compile(r"([A-Za-z0-9_-]+)\.([0-9a-f]{32})")


class Link(NamedTuple):
    approval_id: str
    user_id: str
    owner: str
    expires: int  # Unix time


def link_for(
    runtime: Runtime, tx: Transaction, approval_id: str, user_id: str, owner: str
) -> str | None:
    """The address of the user's page, or None without STEPWELL_PUBLIC_URL.

    Send it only once `tx` has committed, since `tx` may have made the key.
    """
    return links_for(runtime, tx, approval_id, [user_id], owner).get(user_id)


def links_for(
    runtime: Runtime, tx: Transaction, approval_id: str, user_ids: list[str], owner: str
) -> dict[str, str]:
    """As `link_for`, by user, with one reading of the key."""
    settings = runtime.settings
    if not (settings.public_url and user_ids):
        return {}
    key = _signing_key(runtime.feature(Keyring), tx)
    expires = runtime.clock.now() + timedelta(days=settings.link_days)
    links = {}
    for user_id in user_ids:
        link = Link(approval_id, user_id, owner, int(expires.timestamp()))
        claims = urlsafe_b64encode(msgspec.json.encode(link)).decode().rstrip("=")
        links[user_id] = f"{settings.public_url.rstrip('/')}{PATH}/{claims}.{_sign(key, claims)}"
    return links


def read_link(runtime: Runtime, token: str) -> Link:
    """What the last part of a link says, if it is genuine and still valid. Writes nothing."""
    invalid = StepwellError("invalid_link", "the link is incomplete, or has been withdrawn")
    parts = _TOKEN.fullmatch(token)
    if parts is None:
        raise invalid
    with runtime.transaction() as tx:
        keys = _accepted_keys(runtime.feature(Keyring), tx)
        if not any(_is_signed(parts, key) for key in keys):
            raise invalid
        now = tx.now()
    link = _claims(parts)
    if now.timestamp() >= link.expires:
        raise StepwellError("link_expired", "the link is older than STEPWELL_LINK_DAYS")
    return link


def withdraw(tx: Transaction, by: By) -> None:
    """The next link gets a new key."""
    tx.atomic()
    secrets.drop_starting_with(tx, _KEY_NAME)
    last_runs.take(tx, _WITHDRAWN, timedelta())
    by.record(tx, "links.withdrawn", "")


def has_key(tx: Transaction) -> bool:
    return secrets.find(tx, _KEY_NAME) is not None


def drop_ended_keys(keyring: Keyring, tx: Transaction) -> set[str]:
    """Gives their names. Call it before the notifications are encrypted: it goes by their links."""
    kept = secrets.starting_with(tx, _KEPT)
    ended = {name: value for name, value in kept.items() if _has_lapsed(tx, name)}
    stored = secrets.find(tx, _KEY_NAME)
    if stored and _is_withdrawn(keyring, tx, stored):
        ended[_KEY_NAME] = stored
    elif stored and keyring.given and not key_id(stored):
        log.warning(
            "Approval links that were sent without STEPWELL_SECRET_KEY keep working. If you set"
            " it under stepwell 0.1 to withdraw them, run `stepwell withdraw-links`."
        )
    for name, value in ended.items():
        secrets.drop(tx, name, value)
    return set(ended)


def keep_keys_of(keyring: Keyring, tx: Transaction, sent: Iterable[Mapping[str, Any]]) -> None:
    """Store each key of the settings that signed a link in this data, until that link expires."""
    needed = {
        ((_claims(parts).expires // _DAY + 1) * _DAY, key)
        for parts in filter(None, map(_token_in, sent))
        for key in keyring.given
        if _is_signed(parts, key)
    }
    if not needed or last_runs.last_done(tx, _WITHDRAWN):
        return
    for until, key in sorted(needed):
        if not _has_lapsed(tx, name := f"{_KEPT}{until}:{keyring.id_of(key)}"):
            secrets.add(tx, name, keyring.encrypt(key))


def _signing_key(keyring: Keyring, tx: Transaction) -> str:
    """Do not remember it: it may be withdrawn, or the transaction that made it may roll back."""
    # A process that cannot encrypt stores its links readable. It holds the key's row, so that it
    # cannot store one after the rest have been encrypted.
    hold = not keyring.can_encrypt
    try:
        stored = secrets.find(tx, _KEY_NAME, hold=hold)
        if stored and _is_withdrawn(keyring, tx, stored):
            secrets.drop(tx, _KEY_NAME, stored)
            stored = None
        while stored is None:
            keyring.require(tx, "the key that signs approval links")
            secrets.add(tx, _KEY_NAME, keyring.encrypt(token_urlsafe(32)))
            stored = secrets.find(tx, _KEY_NAME, hold=hold)
        return keyring.decrypt(stored)
    except StepwellError as error:
        if error.code.startswith("secret_"):  # the visit waits for a worker that has the key
            raise LackingHere(error.code, error.message) from None
        raise


def _accepted_keys(keyring: Keyring, tx: Transaction) -> Iterator[str]:
    if (stored := secrets.find(tx, _KEY_NAME)) and not _is_withdrawn(keyring, tx, stored):
        yield keyring.decrypt(stored)
    if last_runs.last_done(tx, _WITHDRAWN):
        return
    yield from keyring.given
    for name, value in secrets.starting_with(tx, _KEPT).items():
        if not _has_lapsed(tx, name):
            yield keyring.decrypt(value)


def _is_withdrawn(keyring: Keyring, tx: Transaction, stored: str) -> bool:
    """Whether revision 0001's code gave up this stored key for STEPWELL_SECRET_KEY."""
    if key_id(stored) or not keyring.given:
        return False
    sent = map(_token_in, notifications.latest_data_with(tx, f"{PATH}/"))
    last = next(filter(None, sent), None)
    return last is not None and not _is_signed(last, stored)


def _has_lapsed(tx: Transaction, kept_name: str) -> bool:
    return tx.now().timestamp() >= int(kept_name.split(":")[1])


def _token_in(data: Mapping[str, Any]) -> re.Match[str] | None:
    link = data.get("link")
    return _TOKEN.fullmatch(link.rpartition(f"{PATH}/")[2]) if isinstance(link, str) else None


def _claims(token: re.Match[str]) -> Link:
    return msgspec.json.decode(urlsafe_b64decode(token[1] + "=="), type=Link)


def _is_signed(token: re.Match[str], key: str) -> bool:
    return hmac.compare_digest(token[2], _sign(key, token[1]))


def _sign(key: str, claims: str) -> str:
    """HMAC-SHA-256, cut to 128 bits. The prefix lets the key sign other things safely."""
    return hmac.digest(key.encode(), f"approval-link.{claims}".encode(), "sha256")[:16].hex()
