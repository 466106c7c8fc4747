"""Tells who sent a request: by a bearer token, the session cookie, or the host's own users."""

from inspect import isawaitable, iscoroutinefunction
from typing import TYPE_CHECKING

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.people.directory import Directory
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.tokens import holders, issuing
from stepwell.workflows.operations.tokens.identities import HostUsers, Identity
from stepwell.workflows.operations.tokens.queries import Kind

from .cookies import read_cookie
from .cross_site import check_origin, check_script

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows


async def identify(wf: "Workflows", request: Request) -> Identity:
    """Looks once for each request."""
    if "stepwell.identity" not in request.scope:
        request.scope["stepwell.identity"] = await _identify(wf.runtime, request)
    who: Identity = request.scope["stepwell.identity"]
    return who


def has_session(request: Request) -> bool:
    """Whether `identify` went by stepwell's own cookie, which signing out ends."""
    return bool(request.scope.get("stepwell.session"))


async def _identify(runtime: Runtime, request: Request) -> Identity:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    bearer = scheme.lower() == "bearer"
    if bearer and (who := await _stored(runtime, secret.strip(), "token")):
        return who
    # A bad token does not fall back on the cookie. It may be one of the host's, though.
    cookie = None if bearer else read_cookie(request)
    who = await _stored(runtime, cookie, "session") if cookie else None
    request.scope["stepwell.session"] = who is not None
    who = who or await _of_host(runtime, request)
    if who is None:
        if bearer:
            raise StepwellError("invalid_token", "the token is unknown, expired or revoked")
        raise StepwellError("not_signed_in", "sign in, or send Authorization: Bearer and a token")
    # A browser adds cookies and Basic credentials to any site's request, but never a bearer token.
    # The host's function may have passed over a made-up token, though, and gone by a cookie.
    if not bearer or "cookie" in request.headers:
        check_origin(runtime.settings, request)
    if not bearer:
        check_script(request)
    return who


async def _stored(runtime: Runtime, secret: str, kind: Kind) -> Identity | None:
    def look() -> Identity | None:
        with runtime.transaction() as tx:
            token = issuing.find(tx, secret)
        if token is None or token.kind != kind:
            return None
        if kind == "token":
            refuse_leaver(runtime, token)
        elif holders.has_left(runtime, token.user, token.owner, known=token.in_directory):
            return None  # as for any session that has ended, the host's login may know better
        return issuing.identity(token)

    who: Identity | None = await run_in_threadpool(runtime.database.in_thread, look)
    return who


def refuse_leaver(runtime: Runtime, token: issuing.Token) -> None:
    if holders.has_left(runtime, token.user, token.owner, known=token.in_directory):
        raise StepwellError("invalid_token", f"the {token.kind}'s user is no active member now")


async def _of_host(runtime: Runtime, request: Request) -> Identity | None:
    hook = runtime.feature(HostUsers).identify
    if hook is None:
        return None
    try:
        if iscoroutinefunction(hook):
            who = hook(request)
        else:
            who = await run_in_threadpool(runtime.database.in_thread, hook, request)
        who = await who if isawaitable(who) else who
    except StepwellError as error:  # the host's fault, such as a misspelt role
        raise RuntimeError(f"the authenticate function raised {error}") from error
    if not isinstance(who, Identity | None):
        raise TypeError(f"authenticate must give an Identity or None, not {type(who).__name__}")
    if who is None:
        return None
    if runtime.feature(Directory).find_user:
        in_thread = runtime.database.in_thread
        user = await run_in_threadpool(in_thread, holders.entry, runtime, who.user, who.owner)
        if user and not user.may_act_for(who.owner or ""):
            raise StepwellError("not_signed_in", "your user is no active member now")
    return who
