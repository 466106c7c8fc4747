"""Making Apprise's services from URLs, whose secrets must reach no log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from apprise import Apprise, AppriseAsset, NotifyBase

from ...language.errors import StepwellError

_ASSET = AppriseAsset(app_id="stepwell", app_desc="stepwell", image_url_mask="", image_url_logo="")
_WITHHELD: ContextVar[list[str] | None] = ContextVar("stepwell_withheld_logs", default=None)


def _passes(record: logging.LogRecord) -> bool:
    withheld = _WITHHELD.get()
    if withheld is not None and record.levelno >= logging.WARNING:
        withheld.append(record.getMessage())
    return withheld is None


# Both log URLs, in which Apprise masks only what looks secret, and urllib3 nothing.
for _name in ("apprise", "urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(_passes)


@contextmanager
def logs_withheld() -> Iterator[list[str]]:
    """Gives the warnings that would have been logged. The host's own use of Apprise still logs."""
    withheld: list[str] = []
    outer = _WITHHELD.set(withheld)
    try:
        yield withheld
    finally:
        _WITHHELD.reset(outer)


def service(url: str) -> NotifyBase | None:
    with logs_withheld():
        return Apprise.instantiate(url, asset=_ASSET) if isinstance(url, str) else None


def invalid_url(reason: str) -> StepwellError:
    return StepwellError("invalid_channel", f"the channel's URL {reason}")
