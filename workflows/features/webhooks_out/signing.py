"""Signatures, after the Standard Webhooks specification."""

from collections.abc import Iterable
from datetime import UTC, datetime


def signed_headers(delivery_id: str, body: bytes, keys: Iterable[str]) -> dict[str, str]:
    from standardwebhooks import Webhook

    # Not the engine's clock, which may be virtual: the receiver compares this with its own.
    now = datetime.now(UTC).replace(microsecond=0)
    return {
        "webhook-id": delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(key).sign(delivery_id, now, body) for key in keys),
    }
