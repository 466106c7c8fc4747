"""Puts the routes together."""

from typing import TYPE_CHECKING

from fastapi import FastAPI

from . import webhooks
from .approval_page import router

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows


def create_app(wf: "Workflows") -> FastAPI:
    """Needs no lifespan events, which a mounted app never gets."""
    app = FastAPI(title="stepwell", openapi_url=None, redirect_slashes=False)
    app.include_router(webhooks.router(wf.runtime))
    app.include_router(router(wf))
    return app
