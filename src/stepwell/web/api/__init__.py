"""The routes under /api."""

from fastapi import APIRouter

from . import (
    catalogue,
    definitions,
    graphs,
    inbox,
    instances,
    outcomes,
    repairs,
    schedules,
    starts,
    templates,
)

router = APIRouter()
router.include_router(instances.router)
router.include_router(starts.router)
router.include_router(repairs.router)
router.include_router(definitions.router)
router.include_router(templates.router)
router.include_router(graphs.router)
router.include_router(outcomes.router)
router.include_router(schedules.router)
router.include_router(catalogue.router)
router.include_router(inbox.router)
