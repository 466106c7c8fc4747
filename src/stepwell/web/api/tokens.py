"""Listing and revoking tokens."""

from stepwell.workflows.operations.tokens.issuing import Token

from ..callers import Operator
from .paging import Page, Paging
from .routing import api_router

router = api_router("tokens")


@router.get("/tokens")
def list_tokens(
    caller: Operator, paging: Paging, owner: str | None = None, user: str | None = None
) -> Page[Token]:
    """Oldest first, without their secrets."""
    return paging.by_name(caller.wf.tokens.list(owner=owner, user=user), lambda each: each.id)


@router.delete("/tokens/{id}")
def revoke_token(caller: Operator, id: str) -> None:
    caller.wf.tokens.revoke(id, by=caller.user)
