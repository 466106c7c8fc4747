"""The routes of approvals, forms and notifications. The acting user is always the caller."""

from fastapi import APIRouter

from . import approvals, counts, forms, notifications

router = APIRouter()
for part in (counts, approvals, forms, notifications):
    router.include_router(part.router)
