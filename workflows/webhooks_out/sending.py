"""One attempt at a delivery, and what follows from it. No transaction is open while it is sent."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from sqlalchemy import Row

from ..engine.runtime import Runtime
from ..engine.settings import Settings
from ..language.errors import StepwellError
from ..language.jsondata import printable
from ..store import endpoints, webhook_deliveries
from ..store.transaction import Transaction
from .queueing import schedule
from .retries import pause_after
from .signing import signed_headers

log = logging.getLogger("stepwell")

REPLY_BYTES = 1024
# Each timeout costs a worker the whole wait, so one silent receiver could hold up the outbox.
TIMEOUTS_BEFORE_REST = 3
REST = timedelta(minutes=1)

_HEADERS = {"Content-Type": "application/json", "User-Agent": "stepwell"}
_FINAL = ("address_refused", "invalid_url", "endpoint_disabled", "endpoint_gone")


@dataclass(frozen=True, slots=True)
class _Result:
    error: str | None = None
    message: str | None = None
    status: int | None = None
    reply: str | None = None
    retry_after: str | None = None


def deliver(runtime: Runtime, entry: dict[str, Any]) -> None:
    with runtime.database.open() as tx:
        delivery = webhook_deliveries.to_send(tx, entry["delivery"], entry["turn"])
    if delivery is None:
        return
    began = time.monotonic()
    result = _withheld(delivery) or _send(delivery, runtime.settings)
    duration = time.monotonic() - began

    with runtime.database.open() as tx:
        tx.atomic()
        _note_on_endpoint(tx, delivery, result)
        current = webhook_deliveries.log_attempt(
            tx,
            delivery.id,
            at=delivery.now,
            duration_ms=round(duration * 1000),
            status=result.status,
            reply=result.reply,
            error=result.error,
            message=result.message,
        )
        if current and current.turn == entry["turn"]:  # else a resend or a twin has taken over
            _settle(runtime, tx, delivery.id, current, result)


def _withheld(delivery: Row[Any]) -> _Result | None:
    if delivery.disabled_reason:
        return _Result("endpoint_disabled", "not sent: the endpoint is disabled")
    if delivery.timeouts >= TIMEOUTS_BEFORE_REST and delivery.now < delivery.timed_out_at + REST:
        message = f"not sent: the endpoint's last {delivery.timeouts} requests timed out"
        return _Result("endpoint_resting", message)
    return None


def _send(delivery: Row[Any], settings: Settings) -> _Result:
    from .transport import post

    body, keys = delivery.body.encode(), [delivery.secret]
    if delivery.overlap_until and delivery.now < delivery.overlap_until:
        keys.append(delivery.old_secret)
    try:
        reply = post(
            delivery.url,
            body,
            _HEADERS | signed_headers(delivery.id, body, keys),
            allowed=settings.allowed_networks,
            # At the step timeout the outbox would give the entry to another worker.
            timeout=min(settings.webhook_timeout, settings.step_timeout / 2),
            max_reply_bytes=REPLY_BYTES,
        )
    except StepwellError as error:
        return _Result(error.code, printable(error.message))
    text = printable(reply.body.decode(errors="replace"), REPLY_BYTES)
    if 200 <= reply.status < 300:
        return _Result(status=reply.status, reply=text)
    code = "endpoint_gone" if reply.status == HTTPStatus.GONE else "bad_status"
    message = f"the receiver answered {reply.status}"
    return _Result(code, message, reply.status, text, str(reply.headers.get("retry-after", "")))


def _note_on_endpoint(tx: Transaction, delivery: Row[Any], result: _Result) -> None:
    if result.error == "endpoint_gone":
        endpoints.mark_gone(tx, delivery.endpoint_id, delivery.url)
    elif result.error == "timeout":
        endpoints.count_timeout(tx, delivery.endpoint_id, delivery.url)
    elif result.status and delivery.timeouts:
        endpoints.forget_timeouts(tx, delivery.endpoint_id)


def _settle(
    runtime: Runtime, tx: Transaction, delivery_id: str, current: Row[Any], result: _Result
) -> None:
    turn, failures, status, at = current.turn + 1, current.failures, "delivered", None
    if result.error:
        failures += 1
        pause = pause_after(failures, result.retry_after, runtime.settings.jitter)
        if pause and result.error not in _FINAL:
            status, at = "pending", tx.now() + pause
            schedule(runtime, tx, delivery_id, turn, at)
        else:
            status = "failed"
            log.warning("Gave up on the webhook delivery %s: %s", delivery_id, result.error)
    webhook_deliveries.change(
        tx, delivery_id, status=status, turn=turn, failures=failures, next_attempt_at=at
    )
