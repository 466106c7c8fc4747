"""Opening and ending a browser's session, and telling it who it is."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.tokens import issuing

from ..callers import Role, Viewer
from .cookies import read_cookie, write_cookie
from .cross_site import check_origin, check_script

router = APIRouter(tags=["access"])


class SignIn(BaseModel):
    token: Annotated[str, Field(max_length=200)]


class Me(BaseModel):
    user: str
    owner: str | None
    role: Role
    flower_url: str | None


@router.post("/sign-in", status_code=204, operation_id="sign_in")
def sign_in(body: SignIn, request: Request, response: Response) -> None:
    """Trade a token, or that of a sign-in link, for a session cookie."""
    runtime: Runtime = request.app.state.wf.runtime
    check_origin(runtime.settings, request)
    life = timedelta(hours=runtime.settings.session_hours)
    with runtime.transaction() as tx:
        session = issuing.open_session(tx, body.token.strip(), life)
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
async def me(caller: Viewer) -> Me:
    """Who the caller is. Flower shows all owners' tasks, so only app-wide callers learn of it."""
    flower_url = None if caller.owner else caller.wf.runtime.settings.flower_url
    return Me(user=caller.user, owner=caller.owner, role=caller.role, flower_url=flower_url)
