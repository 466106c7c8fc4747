"""The page that an approval link leads to. Only a POST decides."""

from typing import TYPE_CHECKING

from fastapi import APIRouter

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows


def router(wf: "Workflows") -> APIRouter:
    return APIRouter(include_in_schema=False)
