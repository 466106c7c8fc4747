"""What every request passes before it reaches a route, and the headers of every response."""

from urllib.parse import quote

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stepwell.workflows.features.approvals.links import PATH as LINKS

from .. import problems
from ..bodies import read_body
from .credentials import identify
from .hosts import check_host
from .nesting import check_nesting

OPENAPI = "/api/openapi.json"

# Reached under any name, with no cookie: the probes tell nothing, and the others are signed.
_ANY_HOST = ("/healthz", "/readyz", "/hooks/", "/webhooks/", f"{LINKS}/")
_ANONYMOUS_BYTES = 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none';"
    " base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
}


class Guard:
    """Under /api the caller is known before any of the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._serve(scope, receive, send_with_headers)
        except Exception as error:
            if started:
                raise
            await problems.answer(error)(scope, receive, send_with_headers)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, app, wf = _within_prefix(scope), self._app, scope["app"].state.wf
        if not path:  # the page's relative addresses need the slash
            app = RedirectResponse(f"./{quote(scope['path'].rpartition('/')[2])}/")
        elif not path.startswith(_ANY_HOST):
            check_host(wf.settings, Request(scope))
            limit = _ANONYMOUS_BYTES
            if path.startswith("/api/") and path != OPENAPI:
                await identify(wf, Request(scope))
                limit = wf.settings.max_request_bytes
            receive = await _checked_body(Request(scope, receive), limit)
        await app(scope, receive, send)


def _within_prefix(scope: Scope) -> str:
    """The path that the router matches. Some servers leave the prefix out of `path`."""
    path: str = scope["path"]
    rest = path.removeprefix(scope.get("root_path", ""))
    return rest if rest[:1] in ("", "/") else path


async def _checked_body(request: Request, limit: int) -> Receive:
    body = await read_body(request, limit)
    if body and "json" in (request.headers.get("content-type") or "json").lower():
        await run_in_threadpool(check_nesting, body)
    unread = [body]

    async def receive() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await request.receive()

    return receive
