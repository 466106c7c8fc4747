"""Webhook secrets, in the form of the Standard Webhooks specification."""

import base64
from datetime import datetime, timedelta
from secrets import token_bytes

from ...language.errors import StepwellError
from ...language.jsondata import shown

PREFIX = "whsec_"
MAX_OVERLAP = timedelta(days=30)


def new_secret() -> str:
    return PREFIX + base64.b64encode(token_bytes(32)).decode()


def check_overlap(overlap: object) -> None:
    if not (isinstance(overlap, timedelta) and timedelta() <= overlap <= MAX_OVERLAP):
        given = overlap if isinstance(overlap, timedelta) else shown(overlap)
        message = f"overlap must be a timedelta from 0 to {MAX_OVERLAP.days} days, not {given}"
        raise StepwellError("invalid_argument", message)


def overlaps(until: datetime | None, now: datetime) -> bool:
    """Whether the secret from before the last rotation still holds."""
    return until is not None and now < until
