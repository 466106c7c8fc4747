"""The routes under /api."""

from fastapi import APIRouter

from . import (
    audit,
    calendars,
    catalogue,
    definitions,
    graphs,
    inbox,
    instances,
    outcomes,
    overview,
    records,
    refused,
    repairs,
    schedules,
    shared,
    starts,
    templates,
    tokens,
    upkeep,
    webhooks,
)

router = APIRouter()
router.include_router(instances.router)
router.include_router(starts.router)
router.include_router(repairs.router)
router.include_router(definitions.router)
router.include_router(shared.router)
router.include_router(templates.router)
router.include_router(graphs.router)
router.include_router(outcomes.router)
router.include_router(schedules.router)
router.include_router(catalogue.router)
router.include_router(inbox.router)
router.include_router(overview.router)
router.include_router(audit.router)
router.include_router(records.router)
router.include_router(calendars.router)
router.include_router(webhooks.router)
router.include_router(refused.router)
router.include_router(upkeep.router)
router.include_router(tokens.router)
