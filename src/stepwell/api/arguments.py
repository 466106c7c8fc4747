"""Checks on what the interface's lists take."""

from collections.abc import Collection

from stepwell.workflows.language.arguments import whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown

MAX_PAGE = 10_000


def page_size(limit: object) -> int:
    return whole_number(limit, "limit", MAX_PAGE)


def check_status(status: object, known: Collection[str]) -> None:
    if status not in (None, *known):
        message = f"status must be one of {', '.join(known)}, not {shown(status)}"
        raise StepwellError("invalid_argument", message)
