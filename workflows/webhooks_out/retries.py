"""When a failed delivery is tried again."""

import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

PAUSES = (5, 60, 300, 1800, 2 * 3600, 5 * 3600, 8 * 3600, 8 * 3600)
LONGEST_RETRY_AFTER = 8 * 3600


def pause_after(failures: int, retry_after: str | None, jitter: float) -> timedelta | None:
    """None when the attempts are used up. `Retry-After` can only lengthen a pause."""
    if failures > len(PAUSES):
        return None
    asked = min(_seconds(retry_after or ""), LONGEST_RETRY_AFTER)
    return timedelta(seconds=max(PAUSES[failures - 1], asked) * random.uniform(1, 1 + jitter))


def _seconds(header: str) -> float:
    if header.strip().isdecimal():
        return float(header)
    try:
        until = parsedate_to_datetime(header)
        return (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return 0
