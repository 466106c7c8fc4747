"""Signed, expiring links, each of which lets one person decide one approval."""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from datetime import timedelta
from secrets import token_urlsafe
from typing import NamedTuple

import msgspec

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.execute.effects import LackingHere
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...store import chores, secrets

PATH = "/approve"

_KEY_NAME = "approval_links"
_WITHDRAWN = "links_withdrawn"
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
    claims, signature = parts.groups()
    with runtime.transaction() as tx:
        keys = _accepted_keys(runtime.feature(Keyring), tx)
        if not any(hmac.compare_digest(signature, _sign(key, claims)) for key in keys):
            raise invalid
        now = tx.now()
    link = msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=Link)
    if now.timestamp() >= link.expires:
        raise StepwellError("link_expired", "the link is older than STEPWELL_LINK_DAYS")
    return link


def withdraw(tx: Transaction, by: By) -> None:
    """The next link gets a new key."""
    tx.atomic()
    secrets.drop(tx, _KEY_NAME)
    chores.take(tx, _WITHDRAWN, timedelta())
    by.record(tx, "links.withdrawn", "")


def has_key(tx: Transaction) -> bool:
    return secrets.find(tx, _KEY_NAME) is not None


def _signing_key(keyring: Keyring, tx: Transaction) -> str:
    """Do not remember it: it may be withdrawn, or the transaction that made it may roll back."""
    # A process that cannot encrypt stores its links readable. It holds the key's row, so that it
    # cannot store one after the rest have been encrypted.
    hold = not keyring.can_encrypt
    try:
        while (stored := secrets.find(tx, _KEY_NAME, hold=hold)) is None:
            keyring.require(tx, "the key that signs approval links")
            secrets.add(tx, _KEY_NAME, keyring.encrypt(token_urlsafe(32)))
        return keyring.decrypt(stored)
    except StepwellError as error:
        if error.code.startswith("secret_"):  # the visit waits for a worker that has the key
            raise LackingHere(error.code, error.message) from None
        raise


def _accepted_keys(keyring: Keyring, tx: Transaction) -> Iterator[str]:
    """Revision 0001's code signed links with STEPWELL_SECRET_KEY itself, if that was set."""
    if stored := secrets.find(tx, _KEY_NAME):
        yield keyring.decrypt(stored)
    if keyring.given and not chores.last_done(tx, _WITHDRAWN):
        yield from keyring.given


def _sign(key: str, claims: str) -> str:
    """HMAC-SHA-256, cut to 128 bits. The prefix lets the key sign other things safely."""
    return hmac.digest(key.encode(), f"approval-link.{claims}".encode(), "sha256")[:16].hex()
