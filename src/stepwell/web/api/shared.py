"""The app-wide definitions, as an owner sees them."""

from dataclasses import replace

from stepwell.workflows.authoring.definitions.sharing import SharedDefinition
from stepwell.workflows.authoring.definitions.views import Definition

from ..callers import Viewer
from .paging import Page, Paging
from .routing import api_router
from .secrecy import version_for

router = api_router("definitions", "/shared-definitions")


@router.get("")
def list_shared_definitions(
    caller: Viewer, paging: Paging, owner: str | None = None
) -> Page[Definition]:
    """By key: the published ones that the owner has not replaced with its own."""
    return paging.by_name(caller.wf.definitions.list_shared(owner), lambda each: each.key)


@router.get("/{key}")
def get_shared_definition(caller: Viewer, key: str, owner: str | None = None) -> SharedDefinition:
    found = caller.wf.definitions.get_shared(key, owner)
    return replace(found, published=version_for(caller, found.published, app_wide=True))
