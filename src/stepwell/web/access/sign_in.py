"""Opening and ending a browser's session, and telling it who it is."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.people.directory import Directory
from stepwell.workflows.operations.tokens import holders, issuing
from stepwell.workflows.operations.tokens.identities import Identity

from ..callers import Role, Viewer
from .cookies import read_cookie, write_cookie
from .credentials import has_session, identify, refuse_leaver
from .cross_site import check_origin, check_script

router = APIRouter(tags=["access"])


class SignIn(BaseModel):
    token: Annotated[str, Field(max_length=200)]


class SignInOptions(BaseModel):
    login_url: str | None


class Me(BaseModel):
    """`session` tells whether there is one for `POST /sign-out` to end."""

    user: str
    name: str | None
    owner: str | None
    role: Role
    session: bool
    logout_url: str | None
    flower_url: str | None


@router.get("/sign-in", operation_id="sign_in_options")
async def sign_in_options(request: Request) -> SignInOptions:
    """Where the application's own login is."""
    return SignInOptions(login_url=request.app.state.wf.settings.login_url or None)


@router.post("/sign-in", status_code=204, operation_id="sign_in")
def sign_in(body: SignIn, request: Request, response: Response) -> None:
    """Trade a token, or that of a sign-in link, for a session cookie."""
    runtime: Runtime = request.app.state.wf.runtime
    check_origin(runtime.settings, request)
    life = timedelta(hours=runtime.settings.session_hours)
    secret = body.token.strip()
    with runtime.transaction() as tx:
        token = issuing.find(tx, secret)
    if token:
        runtime.database.in_thread(refuse_leaver, runtime, token)
    with runtime.transaction() as tx:
        session = issuing.open_session(tx, secret, life)
        if before := read_cookie(request):
            issuing.close_session(tx, before)
    write_cookie(runtime.settings, request, response, session.secret, int(life.total_seconds()))


@router.post("/sign-out", status_code=204, operation_id="sign_out")
def sign_out(request: Request, response: Response) -> None:
    """End this browser's session. The token that opened it stays valid."""
    runtime: Runtime = request.app.state.wf.runtime
    check_origin(runtime.settings, request)
    check_script(request)
    if secret := read_cookie(request):
        with runtime.transaction() as tx:
            issuing.close_session(tx, secret)
    write_cookie(runtime.settings, request, response, "", 0)


@router.get("/api/me", operation_id="me")
async def me(caller: Viewer, request: Request) -> Me:
    """Who the caller is. Flower shows all owners' tasks, so only app-wide callers learn of it."""
    runtime, who = caller.wf.runtime, await identify(request.app.state.wf, request)
    name = who.name
    if not name and runtime.feature(Directory).find_user:
        name = await run_in_threadpool(runtime.database.in_thread, _listed_name, runtime, who)
    return Me(
        user=caller.user,
        name=name,
        owner=caller.owner,
        role=caller.role,
        session=has_session(request),
        logout_url=runtime.settings.logout_url or None,
        flower_url=None if caller.owner else runtime.settings.flower_url,
    )


def _listed_name(runtime: Runtime, who: Identity) -> str | None:
    user = holders.entry(runtime, who.user, who.owner)
    return str(user.name) if user and user.name else None
