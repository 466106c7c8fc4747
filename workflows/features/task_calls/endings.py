"""How a call ends: by its task's reply, by its timeout, or with its visit."""

from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...engine.state import commands as c
from ...engine.state import matching
from ...engine.state.apply import enqueue
from ...language.errors import StepwellError
from ...language.jsondata import plain_object, printable
from . import queries
from .queries import Call

SEND, REVOKE = "task_call", "task_revoke"  # the outbox's kinds, which `tasks` delivers
SUCCEEDED, FAILED, TIMED_OUT = "succeeded", "task_failed", "task_timeout"
BAD_RESULT, NOT_SENT, REVOKED = "invalid_task_result", "task_not_sent", "task_revoked"

_UNTOLD = (
    "it raised, overran its time limit, lost its process or returned something that is no JSON;"
    " its worker has no stepwell.errback to say which, so see that worker's log"
)


def succeed(runtime: Runtime, tx: Transaction, call: Call, result: object) -> None:
    limit = runtime.settings.max_payload_bytes
    try:
        output = plain_object({"result": result}, "output", BAD_RESULT, limit)
    except StepwellError as error:
        refuse(runtime, tx, call, BAD_RESULT, f"ran, but {error.message}")
    else:
        _end(runtime, tx, call, SUCCEEDED, output)


def fail(runtime: Runtime, tx: Transaction, call: Call, kind: str | None, text: str) -> None:
    """`kind` is the exception's type, if the task's worker told it."""
    if kind is None:
        refuse(runtime, tx, call, FAILED, f"failed: {_UNTOLD}")
    elif kind == "EncodeError":
        refuse(runtime, tx, call, BAD_RESULT, f"ran, but its result is no JSON: {text}")
    else:
        told = f"{kind}: {text}" if text else kind
        refuse(runtime, tx, call, FAILED, f"failed: {told}", type=printable(kind, 200))


def refuse(
    runtime: Runtime, tx: Transaction, call: Call, code: str, why: str, **details: str
) -> None:
    message = printable(f"{call.task} {why}")
    _end(runtime, tx, call, code, {"message": message, "details": details})


def give_up(runtime: Runtime, tx: Transaction, call: Call, code: str, why: str) -> None:
    """Unless the reply has come first."""
    if queries.end(tx, call.id, code, {"message": f"{call.task} {why}", "details": {}}):
        payload = {"instance_id": call.instance_id, "call": call.id, "task": call.task}
        enqueue(runtime, tx, [(REVOKE, payload)])


def _end(
    runtime: Runtime, tx: Transaction, call: Call, status: str, ending: dict[str, Any]
) -> None:
    if queries.end(tx, call.id, status, ending):
        # Not a signal: taking one would hide the events from before it from the next wait.
        matching.wake_waiters_on_commit(runtime, tx, c.CHILD_ENDED, call.instance_id)
