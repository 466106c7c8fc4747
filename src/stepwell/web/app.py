"""Puts the routes together."""

from typing import TYPE_CHECKING

from fastapi import FastAPI

from . import api, approval_page, problems, webhooks
from .access import probes, sign_in, static_files
from .access.guard import OPENAPI, Guard
from .api.document import describe_problems, serve_document

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows


def create_app(wf: "Workflows") -> FastAPI:
    """Needs no lifespan events, which a mounted app never gets."""
    # Without its own document, FastAPI also leaves out the pages that load scripts from elsewhere.
    app = FastAPI(title="stepwell", openapi_url=None, redirect_slashes=False)
    app.state.wf = wf
    app.add_middleware(Guard)
    problems.install(app)
    describe_problems(app)
    app.add_route(OPENAPI, serve_document, include_in_schema=False)
    app.include_router(probes.router)
    app.include_router(webhooks.router(wf.runtime), include_in_schema=False)
    app.include_router(approval_page.router(wf))
    app.include_router(sign_in.router)
    app.include_router(api.router, prefix="/api")
    app.include_router(static_files.router)
    return app
