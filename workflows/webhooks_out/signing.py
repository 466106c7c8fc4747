"""Secrets and signatures, after the Standard Webhooks specification."""

import base64
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def signed_headers(delivery_id: str, body: bytes, keys: Iterable[str]) -> dict[str, str]:
    from standardwebhooks import Webhook

    # Not the engine's clock, which may be virtual: the receiver compares this with its own.
    now = datetime.now(UTC).replace(microsecond=0)
    return {
        "webhook-id": delivery_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(key).sign(delivery_id, now, body) for key in keys),
    }
