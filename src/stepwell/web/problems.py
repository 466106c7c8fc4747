"""Every refusal as `application/problem+json` (RFC 9457), with stepwell's code."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import printable

log = logging.getLogger("stepwell")

MEDIA_TYPE = "application/problem+json"
_MAX_FAULTS = 20

# Any other refusal is of the request's content: 422.
_CODES = {
    400: "invalid_host",
    401: "not_signed_in invalid_token invalid_signature stale_signature",
    403: """role_too_low app_wide_only cross_site_request not_an_approver not_an_assignee
        authorization_denied actor_missing invalid_link subject_not_shared""",
    404: """not_found unknown_definition unknown_version unknown_instance unknown_refusal
        unknown_approval unknown_form unknown_notification unknown_delivery unknown_hook
        unknown_token unknown_secret endpoint_not_found calendar_missing subject_missing
        subject_owner_mismatch owner_mismatch no_draft""",
    409: """definition_key_taken draft_conflict nothing_to_publish nothing_to_activate
        nothing_to_fork nothing_to_roll_back definition_not_active definition_in_use
        definition_paused trigger_mismatch instance_ended instance_busy instance_not_cancellable
        instance_not_retryable instance_would_strand step_not_skippable already_decided
        already_submitted approval_closed form_closed approval_expired form_expired
        delivery_pending endpoint_exists webhook_endpoint_taken not_scheduled slots_pruned
        no_retention no_results records_not_kept application_needed owner_paused wait_timeout
        approval_changed form_changed chain_depth_exceeded request_unfinished answer_erased
        branching_exceeded secret_key_needed hidden_value""",
    410: "link_expired",
    413: "payload_too_large",
    415: "unsupported_media_type",
    # The server's own faults. Their messages may name the database or a file.
    500: """invalid_setting invalid_app invalid_session foreign_session invalid_step_type
        step_type_taken escalation_action_taken invalid_subject_type invalid_field adapter_missing
        unknown_lifecycle_event source_missing unreadable_file unknown_listener harness_not_entered
        database_in_use secret_damaged open_transaction""",
    503: """database_unavailable not_migrated schema_too_new definition_changing unreadable_version
        secret_key_missing secrets_locked""",
}
STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}
_BLAND = {
    500: "the request failed; the server's log says why",
    503: "the service is unavailable; try again shortly",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "10"}}


class Problem(BaseModel):
    """`code` is stable, and `detail` names the place and the cause."""

    title: str
    status: int
    code: str
    detail: str
    details: dict[str, Any]


def install(app: FastAPI) -> None:
    for kind in (StepwellError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    return answer(error)


def answer(error: Exception) -> Response:
    match error:
        case StepwellError():
            status = STATUS.get(error.code, 422)
            if status < 500:
                return problem(status, error.code, error.message, error.details)
            log.error("A request could not be served: %s", error)
            return problem(status, error.code, _BLAND[status])
        case RequestValidationError():
            return _invalid(error)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return problem(error.status_code, code, str(error.detail), headers=error.headers)
    log.error("A request failed", exc_info=error)
    return problem(500, "internal_error", _BLAND[500])


def problem(
    status: int,
    code: str,
    detail: str,
    details: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code}
    body["detail"] = printable(detail)
    try:
        content = msgspec.json.encode(body | {"details": details or {}}, enc_hook=str)
    except (TypeError, ValueError):  # such as half a surrogate pair, quoted from the request
        content = msgspec.json.encode(body | {"details": {}})
    return Response(content, status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def _invalid(error: RequestValidationError) -> Response:
    """Leaves out the values, which may be secret."""
    found = error.errors()[:_MAX_FAULTS]
    faults = {".".join(map(str, each["loc"])): each["msg"] for each in found}
    detail = "; ".join(f"{place}: {message}" for place, message in faults.items())
    return problem(422, "invalid_request", detail, faults)
