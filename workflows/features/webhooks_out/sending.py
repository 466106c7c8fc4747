"""One attempt at a webhook."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

from ...db.transaction import Transaction
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime
from ...engine.settings import Settings
from ...language.errors import StepwellError
from ...language.jsondata import HIDDEN, printable
from ..delivery.attempts import Deliverer, Outcome
from ..delivery.secrets import overlaps
from .queries import deliveries, endpoints
from .queries.deliveries import WebhookToSend
from .retries import retry_after
from .signing import signed_headers

REPLY_BYTES = 1024

_SHORTEST_SECRET = 12
_HEADERS = {"Content-Type": "application/json", "User-Agent": "stepwell"}


@dataclass(frozen=True, slots=True)
class _Result(Outcome):
    message: str | None = None
    http_status: int | None = None
    reply: str | None = None


class Diversion:
    """While a test sets `divert`, it gets each delivery's id and URL, and nothing is posted."""

    def __init__(self, runtime: Runtime) -> None:
        self.divert: Callable[[str, str], object] | None = None


class WebhookDeliverer(Deliverer[WebhookToSend, _Result]):
    kind = "webhook_out"
    progress = deliveries.progress
    pauses = (5, 60, 300, 1800, 2 * 3600, 5 * 3600, 8 * 3600, 8 * 3600)
    one_at_a_time = True

    def load(self, tx: Transaction, delivery_id: str, turn: int) -> WebhookToSend | None:
        return deliveries.to_send(tx, delivery_id, turn)

    def secrets(self, delivery: WebhookToSend) -> tuple[str | None, ...]:
        return delivery.url, delivery.secret, delivery.old_secret

    def destination(self, delivery: WebhookToSend) -> str:
        return destination_of(delivery.endpoint_id)

    def send(self, runtime: Runtime, delivery: WebhookToSend) -> _Result | Callable[[], _Result]:
        if delivery.disabled_reason:
            message = "not sent: the endpoint is disabled"
            return _Result("failed", "endpoint_disabled", message=message)
        decrypt = runtime.feature(Keyring).decrypt
        url, keys = decrypt(delivery.url), [decrypt(delivery.secret)]
        if delivery.old_secret and overlaps(delivery.overlap_until, delivery.now):
            keys.append(decrypt(delivery.old_secret))
        if divert := runtime.feature(Diversion).divert:
            divert(delivery.id, url)
            return _Result("delivered", http_status=HTTPStatus.OK.value, reply="")
        return partial(_send, delivery, url, keys, runtime.settings)

    def abandoned(self, message: str) -> _Result:
        return _Result("failed", "worker_stopped", message=message)

    def record(self, tx: Transaction, delivery: WebhookToSend, outcome: _Result) -> None:
        if outcome.error == "endpoint_gone":
            endpoints.mark_gone(tx, delivery.endpoint_id, delivery.url)
        # How long a look-up took would tell a tenant whether the name exists.
        duration = 0 if outcome.error == "address_refused" else outcome.took
        deliveries.log_attempt(
            tx,
            delivery.id,
            at=delivery.now,
            duration_ms=round(duration * 1000),
            status=outcome.http_status,
            reply=outcome.reply,
            error=outcome.error,
            message=outcome.message,
        )


deliverer = WebhookDeliverer()


def destination_of(endpoint_id: str) -> str:
    return f"endpoint:{endpoint_id}"


def _send(delivery: WebhookToSend, url: str, keys: list[str], settings: Settings) -> _Result:
    from .transport import post

    body = delivery.body.encode()
    headers = _HEADERS | signed_headers(delivery.id, body, keys)
    began = time.monotonic()
    try:
        reply = post(
            url,
            body,
            headers,
            allowed=settings.allowed_networks,
            # At the step timeout the outbox would give the entry to another worker.
            timeout=min(settings.webhook_timeout, settings.step_timeout / 2),
            max_reply_bytes=REPLY_BYTES,
        )
    except StepwellError as error:
        status = "failed" if error.code == "invalid_url" else "pending"
        took = time.monotonic() - began
        return _Result(status, error.code, took, message=printable(error.message))
    took = time.monotonic() - began
    text = printable(_without_echoes(reply.body.decode(errors="replace"), url, keys), REPLY_BYTES)
    if 200 <= reply.status < 300:
        return _Result("delivered", None, took, http_status=reply.status, reply=text)
    gone = reply.status == HTTPStatus.GONE
    return _Result(
        "failed" if gone else "pending",
        "endpoint_gone" if gone else "bad_status",
        took,
        retry_after(str(reply.headers.get("retry-after", ""))),
        message=f"the receiver answered {reply.status}",
        http_status=reply.status,
        reply=text,
    )


def _without_echoes(reply: str, url: str, keys: list[str]) -> str:
    """An error page often repeats the path, and for many services the path is the credential."""
    parts = urlsplit(url)
    for secret in (*keys, parts.path, parts.query):
        if len(secret) >= _SHORTEST_SECRET:
            reply = reply.replace(secret, HIDDEN)
    return reply
