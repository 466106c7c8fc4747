"""The page that an approval link leads to. Only a POST decides."""

import hashlib
import logging
from base64 import b64encode
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from liquid import Environment, Markup, StrictUndefined

from stepwell.workflows.features.approvals.deciding import MAX_COMMENT
from stepwell.workflows.features.approvals.links import PATH, Link, read_link
from stepwell.workflows.language.errors import StepwellError

from .approval_details import details
from .approval_notices import BROKEN, REFUSED, Notice, decided
from .bodies import media_type, read_body

if TYPE_CHECKING:
    from stepwell.api.approvals import Approvals
    from stepwell.api.workflows import Workflows

log = logging.getLogger("stepwell")

MAX_BODY = 32 * 1024  # a character takes up to 12 bytes in a form

_FILES = files("stepwell.web")
_STYLE = _FILES.joinpath("approval_page.css").read_text(encoding="utf-8")
_TEMPLATE = Environment(autoescape=True, undefined=StrictUndefined).from_string(
    _FILES.joinpath("approval_page.html").read_text(encoding="utf-8"),
    globals={"style": Markup(_STYLE), "max_comment": MAX_COMMENT},
)
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex, nofollow",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _Form(msgspec.Struct, forbid_unknown_fields=True):
    decision: Literal["approve", "reject"]
    comment: str = ""
    # Keeps a double click from deciding the same person's next stage too.
    stage: Annotated[int, msgspec.Meta(ge=1)] | None = None
    digest: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{32}\Z")] | None = None
    seen: str = ""


def router(wf: "Workflows") -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.api_route(PATH + "/{token}", methods=["GET", "HEAD", "POST"])
    async def approval_page(request: Request, token: str) -> HTMLResponse:
        try:
            link = await run_in_threadpool(read_link, wf.runtime, token)
            if request.method == "POST":
                return await run_in_threadpool(_decide, wf, link, await _read_form(request))
            return await run_in_threadpool(_ask, wf, link)
        except Exception as error:
            notice = REFUSED.get(error.code, BROKEN) if isinstance(error, StepwellError) else BROKEN
            if notice.status >= 500:
                log.exception("An approval page could not be served")
            return _notice(notice)

    return routes


def _ask(wf: "Workflows", link: Link, stale: _Form | None = None) -> HTMLResponse:
    """With `stale`, it asks again: the subject had changed before that answer came."""
    approvals, stage = _approvals(wf, link), stale.stage if stale else None
    approval = approvals.check(link.approval_id, user=link.user_id, stage_number=stage)
    shown = approvals.shown(approval.id)
    with wf.runtime.acting_for(link.owner):
        about = details(wf.runtime, approval, shown, link.user_id, stale.seen if stale else "")
    page = _TEMPLATE.render(
        notice=None, details=about, stale=bool(stale), comment=stale.comment if stale else ""
    )
    return HTMLResponse(page, 409 if stale else 200, _HEADERS)


def _decide(wf: "Workflows", link: Link, form: _Form) -> HTMLResponse:
    try:
        approval = _approvals(wf, link).decide(
            link.approval_id,
            user=link.user_id,
            decision=form.decision,
            comment=form.comment,
            stage_number=form.stage,
            digest=form.digest,
        )
    except StepwellError as error:
        if error.code != "approval_changed":
            raise
        return _ask(wf, link, form)
    return _notice(decided(form.decision, approval.status))


def _approvals(wf: "Workflows", link: Link) -> "Approvals":
    return (wf.for_owner(link.owner) if link.owner else wf).approvals


def _notice(notice: Notice) -> HTMLResponse:
    return HTMLResponse(_TEMPLATE.render(notice=notice._asdict()), notice.status, _HEADERS)


async def _read_form(request: Request) -> _Form:
    if media_type(request) != "application/x-www-form-urlencoded":
        raise StepwellError("unsupported_media_type", "the body must be a URL-encoded form")
    body = await read_body(request, MAX_BODY)
    try:
        pairs = parse_qsl(
            body.decode(), keep_blank_values=True, strict_parsing=True, errors="strict"
        )
        form = msgspec.convert(dict(pairs), _Form, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise StepwellError("invalid_payload", str(error)) from None
    if len(dict(pairs)) < len(pairs) or "\0" in form.comment:
        raise StepwellError("invalid_payload", "a field is repeated or holds a NUL character")
    form.comment = form.comment.replace("\r\n", "\n").strip()
    if len(form.comment) > MAX_COMMENT:
        raise StepwellError("payload_too_large", f"a comment holds {MAX_COMMENT} characters")
    return form
