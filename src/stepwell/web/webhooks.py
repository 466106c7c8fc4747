"""The routes at which other systems deliver webhooks."""

import logging
from collections.abc import Callable

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.webhooks_in import emitting, starting
from stepwell.workflows.features.webhooks_in.deliveries import Accepted, Delivery
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import printable

from . import problems
from .bodies import read_body

log = logging.getLogger("stepwell")

# Refusals that the sender may read. Any other is the operator's business, and may name the
# database or other definitions.
_STATUS = {
    "invalid_signature": 401,
    "stale_signature": 401,
    "subject_not_shared": 403,
    "unknown_hook": 404,
    "subject_missing": 404,
    "webhook_endpoint_taken": 409,
    "payload_too_large": 413,
    "invalid_payload": 422,
    "missing_idempotency_key": 422,
    "invalid_event_key": 422,
    "invalid_argument": 422,
    "subject_type_mismatch": 422,
    "owner_paused": 423,
}
_RETRY_AFTER = "10"


def router(runtime: Runtime) -> APIRouter:
    routes = APIRouter()

    async def answer(
        request: Request, receive: Callable[[Runtime, str, Delivery], Accepted], at: str, made: str
    ) -> JSONResponse:
        try:
            body = await read_body(request, runtime.settings.max_payload_bytes)
            accepted = await run_in_threadpool(
                receive, runtime, at, Delivery(request.headers, body)
            )
        except StepwellError as error:
            return _refusal(error)
        return JSONResponse({made: accepted.id, "created": accepted.created}, 202)

    @routes.post("/hooks/{hook_id}")
    async def start(request: Request, hook_id: str) -> JSONResponse:
        return await answer(request, starting.receive, hook_id, "instance")

    @routes.post("/webhooks/{name}")
    async def emit(request: Request, name: str) -> JSONResponse:
        return await answer(request, emitting.receive, name, "event")

    return routes


def _refusal(error: StepwellError) -> JSONResponse:
    status, message, headers = _STATUS.get(error.code), printable(error.message), {}
    if status is None:
        log.error("A webhook delivery could not be taken: %s", error)
        status, message = 500, "the delivery was not taken; the server's log says why"
        if problems.STATUS.get(error.code) == 503:
            status, headers = 503, {"Retry-After": _RETRY_AFTER}
    return JSONResponse({"error": {"code": error.code, "message": message}}, status, headers)
