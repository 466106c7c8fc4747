"""Errors and failed results, made safe to store."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...language.errors import StepwellError
from ...language.jsondata import loggable, printable
from ...steps.results import Fail
from ...store.rows import Failure
from ..settings import Settings
from ..state import commands as c
from .exits import Exited

log = logging.getLogger("stepwell")


def from_result(result: Fail, settings: Settings) -> c.Failed:
    not_before = result.not_before
    if not_before is not None and not (isinstance(not_before, datetime) and not_before.tzinfo):
        raise StepwellError("invalid_output", "not_before must be a datetime with a time zone")
    failure = _failure(result.code, result.message, result.details, settings)
    return c.Failed(failure, bool(result.retryable), not_before)


def from_exception(error: Exception, settings: Settings) -> c.Failed:
    """A refusal would only be repeated; anything else may pass."""
    if isinstance(error, StepwellError):
        failure = _failure(error.code, error.message, error.details, settings)
        return c.Failed(failure, isinstance(error, DatabaseUnavailable), exception=error)
    return c.Failed(Failure("exception", describe(error)), retryable=True, exception=error)


@contextmanager
def isolated(what: str) -> Iterator[None]:
    """Log an error and go on, unless it would stop all other work too."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DatabaseUnavailable) and not error.conflict:
            raise
        log.exception("%s failed", what)


def describe(error: BaseException) -> str:
    if isinstance(error, Exited) and error.__cause__:
        error = error.__cause__
    try:
        text = str(error)
    except Exception:
        text = ""
    return printable(f"{type(error).__name__}: {text}" if text else type(error).__name__)


def _failure(code: object, message: object, details: Any, settings: Settings) -> Failure:
    details = details if isinstance(details, Mapping) else {"details": details}
    kept = loggable(details, settings.max_failure_details_bytes) if details else {}
    return Failure(printable(str(code))[:64], printable(str(message)), details=kept)
