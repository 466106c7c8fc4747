"""Signed, expiring links, each of which lets one person decide one approval."""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import timedelta
from typing import NamedTuple

import msgspec

from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..store import secrets
from ..store.transaction import Transaction

PATH = "/approve"

_KEY_NAME = "approval_links"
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
    key = settings.secret_key or secrets.find_or_make(tx, _KEY_NAME)
    expires = runtime.clock.now() + timedelta(days=settings.link_days)
    links = {}
    for user_id in user_ids:
        link = Link(approval_id, user_id, owner, int(expires.timestamp()))
        claims = urlsafe_b64encode(msgspec.json.encode(link)).decode().rstrip("=")
        links[user_id] = f"{settings.public_url.rstrip('/')}{PATH}/{claims}.{_sign(key, claims)}"
    return links


def read_link(runtime: Runtime, token: str) -> Link:
    """What the last part of a link says, if it is genuine and still valid. Writes nothing."""
    invalid = StepwellError("invalid_link", "the link is incomplete, or was signed by another key")
    parts = _TOKEN.fullmatch(token)
    if parts is None:
        raise invalid
    claims, signature = parts.groups()
    with runtime.transaction() as tx:
        key = runtime.settings.secret_key or secrets.find(tx, _KEY_NAME)
        if key is None or not hmac.compare_digest(signature, _sign(key, claims)):
            raise invalid
        now = tx.now()
    link = msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=Link)
    if now.timestamp() >= link.expires:
        raise StepwellError("link_expired", "the link is older than STEPWELL_LINK_DAYS")
    return link


def _sign(key: str, claims: str) -> str:
    """HMAC-SHA-256, cut to 128 bits. The prefix lets the key sign other things safely."""
    return hmac.digest(key.encode(), f"approval-link.{claims}".encode(), "sha256")[:16].hex()
