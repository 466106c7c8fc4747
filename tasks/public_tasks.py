"""Start, emit and signal messages. Until its row commits, such a message is the only copy."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kombu.utils import json as kombu_json

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.execute.failures import describe
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.start import calls
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import parse, printable
from stepwell.workflows.language.redaction import scrub, secrets_in
from stepwell.workflows.store import keys, refusals

from . import names
from .requeue import patiently

log = logging.getLogger("stepwell")

CALLS: dict[str, Callable[..., Any]] = {
    names.START: calls.start,
    names.EMIT: calls.emit,
    names.SIGNAL: calls.signal,
}


def keep_raw_body(message: Any) -> None:
    """In the worker's main process, before Celery decodes the message.

    Its decoder rounds long fractions, and drops a message in which a dict happens to look like
    one of kombu's tagged values.
    """
    headers = message.headers
    if message.content_type != "application/json" or names.RAW_BODY in headers:
        return
    body = message.body
    headers[names.RAW_BODY] = (
        body if isinstance(body, str) else bytes(body).decode(errors="surrogateescape")
    )
    if not _celery_can_call(message):
        message.body, message._decoded_cache = "[[], {}, null]", None


def _celery_can_call(message: Any) -> bool:
    with suppress(Exception):
        match message.decode():
            case [list(), dict(kwargs), dict() | None]:
                return "self" not in kwargs  # it would collide with `Task.__call__`'s own
    return False


def receive(runtime: Runtime, task: str, task_id: str, body: str) -> dict[str, Any]:
    """Carry the message out, or keep it with the reason for its refusal."""
    return patiently(task, task_id, lambda: _receive(runtime, task, task_id, body))


def _receive(runtime: Runtime, task: str, task_id: str, body: str) -> dict[str, Any]:
    try:
        with runtime.database.open() as tx:
            result = carry_out(runtime, tx, task, task_id, body)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        refusal = keep_refusal(runtime, task, task_id, body, error)
        reason = scrub(str(refusal), secrets_in(_readable_arguments(task, body)))
        log.warning("%s[%s] was refused and is kept: %s", task, task_id, reason)
        return {"refused": refusal.code}
    return {"id": result.id, "created": result.created}


def carry_out(runtime: Runtime, tx: Transaction, task: str, task_id: str, body: str) -> Any:
    arguments = _arguments(task, body)
    if arguments.get("key") is None:
        arguments["key"] = task_id
    return CALLS[task](runtime, **arguments, tx=tx)


def keep_refusal(
    runtime: Runtime, task: str, task_id: str, body: str, error: Exception
) -> StepwellError:
    refusal = (
        error if isinstance(error, StepwellError) else StepwellError("exception", describe(error))
    )
    owner = _readable_arguments(task, body).get("owner")
    task_id = printable(task_id)
    with runtime.database.open() as tx:
        refusals.keep(
            tx,
            id=keys.digest(task, task_id),
            task=task,
            task_id=task_id,
            owner="" if owner is None else printable(str(owner)),
            body=printable(body, 8 * len(body) + 1),
            code=refusal.code,
            message=printable(refusal.message),
        )
    return refusal


def _arguments(task: str, body: str) -> dict[str, Any]:
    match untag(parse(body, "the message's body")):
        case [list(args), dict(kwargs), *_]:
            return calls.bind(CALLS[task], args, kwargs)
    raise StepwellError("invalid_message", "the message's body must be [args, kwargs, embed]")


def _readable_arguments(task: str, body: str) -> dict[str, Any]:
    try:
        return _arguments(task, body)
    except StepwellError:
        return {}


def untag(value: Any, depth: int = 0) -> Any:
    """Undo kombu's tagging of decimals, dates and UUIDs, and leave every other dict as it is."""
    if depth > 64:  # far past what is accepted
        return value
    if isinstance(value, list):
        return [untag(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("__type__") in ("decimal", "datetime", "date", "uuid"):
        try:
            return kombu_json.object_hook(value)
        except (ValueError, TypeError, ArithmeticError, AttributeError):
            return value
    return {key: untag(item, depth + 1) for key, item in value.items()}
