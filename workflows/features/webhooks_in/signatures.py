"""The built-in verifiers. Signed times are compared with real time, never a virtual clock."""

import hmac
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from ...language.errors import StepwellError
from .deliveries import Delivery, Verified

_SECONDS = re.compile(r"[0-9]{1,11}")


def standard(delivery: Delivery, window: int) -> Verified:
    """The library's own `verify` fixes the window at five minutes, so it only signs here."""
    from standardwebhooks import Webhook

    delivery_id = _header(delivery, "webhook-id")
    sent = _seconds(_header(delivery, "webhook-timestamp"), "webhook-timestamp")
    at = datetime.fromtimestamp(sent, UTC)
    _match(
        _header(delivery, "webhook-signature").split(" "),
        (Webhook(secret).sign(delivery_id, at, delivery.body) for secret in delivery.secrets),
    )
    _check_window(sent, window)
    return Verified(delivery_id, signed=delivery_id)


def github(delivery: Delivery, window: int) -> Verified:
    """GitHub signs the body alone."""
    _match(
        [_header(delivery, "X-Hub-Signature-256")],
        (f"sha256={_hmac(secret, delivery.body)}" for secret in delivery.secrets),
    )
    return Verified(delivery.headers.get("X-GitHub-Delivery"), signed="", expires=False)


def github_trusting_id(delivery: Delivery, window: int) -> Verified:
    return replace(github(delivery, window), signed=None)


def stripe(delivery: Delivery, window: int) -> Verified:
    """Stripe signs a time and the body, which holds the delivery's id."""
    parts = [
        part.strip().partition("=") for part in _header(delivery, "Stripe-Signature").split(",")
    ]
    stamp = next((value for name, _, value in parts if name == "t"), "")
    sent = _seconds(stamp, "t in Stripe-Signature")
    _match(
        [value for name, _, value in parts if name == "v1"],
        (_hmac(secret, f"{stamp}.".encode() + delivery.body) for secret in delivery.secrets),
    )
    _check_window(sent, window)
    return Verified(signed=stamp)


def unsigned(delivery: Delivery, window: int) -> Verified:
    return Verified()


def _header(delivery: Delivery, name: str) -> str:
    if not (value := delivery.headers.get(name)):
        raise StepwellError("invalid_signature", f"the header {name} is missing")
    return value


def _seconds(text: str, place: str) -> int:
    if not _SECONDS.fullmatch(text):
        raise StepwellError("invalid_signature", f"{place} must be whole seconds since 1970")
    return int(text)


def _hmac(secret: str, content: bytes) -> str:
    return hmac.digest(secret.encode(), content, "sha256").hex()


def _match(given: list[str], expected: Iterable[str]) -> None:
    if not any(hmac.compare_digest(a.encode(), b.encode()) for a in expected for b in given):
        raise StepwellError("invalid_signature", "the signature does not match")


def _check_window(sent: int, window: int) -> None:
    if abs(time.time() - sent) > window:
        raise StepwellError(
            "stale_signature", f"the signed time is more than {window} seconds from now"
        )
