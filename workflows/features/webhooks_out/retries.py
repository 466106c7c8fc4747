"""How long a receiver asks to be left alone."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_RETRY_AFTER = 8 * 3600


def retry_after(header: str) -> float:
    """In seconds; 0 if the header is unreadable."""
    return max(0, min(_seconds(header), LONGEST_RETRY_AFTER))


def _seconds(header: str) -> float:
    if header.strip().isdecimal():
        return float(header)
    try:
        until = parsedate_to_datetime(header)
        return (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return 0
