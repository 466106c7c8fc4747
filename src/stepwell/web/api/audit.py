"""The audit log."""

from stepwell.workflows.engine.audit import AuditEntry

from ..callers import Viewer
from .paging import Page, Paging
from .routing import api_router

router = api_router("audit")


@router.get("/audit")
def list_audit(
    caller: Viewer,
    paging: Paging,
    instance: str | None = None,
    definition: str | None = None,
    action: str | None = None,
    user: str | None = None,
    owner: str | None = None,
) -> Page[AuditEntry]:
    """What was done by hand, newest first."""
    found = caller.wf.audit.list(
        instance=instance,
        definition=definition,
        action=action,
        user=user,
        owner=owner,
        limit=paging.size,
        before=paging.cursor,
    )
    return paging.page(found, lambda each: each.id)
