"""Naming the visit on log records, and hiding the secrets in them."""

import copy
import logging
from collections.abc import Mapping
from functools import cache, wraps
from typing import Any

from ...language.redaction import LONGEST, scrub, scrub_briefly, scrub_data, scrub_traceback
from .redacted_errors import without_secrets
from .visit_context import VISIT_CONTEXT, known_secrets

_STANDARD = frozenset(vars(logging.makeLogRecord({})))


@cache
def install() -> None:
    """Wrap `Logger.makeRecord`, the one place that every logger's records pass after `extra=`.

    A record factory runs before that, and would make `extra={"node": ...}` raise. A logger's
    filter misses the records of its children, and a handler's those of handlers added later.
    """
    make = logging.Logger.makeRecord

    @wraps(make)
    def make_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        context = VISIT_CONTEXT.get()
        if context or record.name.partition(".")[0] == "stepwell":
            hide_secrets(record)
        if context:
            for name, value in context.fields().items():
                vars(record).setdefault(name, value)
        return record

    logging.Logger.makeRecord = make_record  # type: ignore[method-assign]


def hide_secrets(record: logging.LogRecord) -> None:
    """A record that holds none is left as it is, with its arguments and its exception."""
    try:
        _hide(record, known_secrets())
    except Exception as error:  # `logging` would print the arguments, and must not raise
        template = scrub(record.msg) if isinstance(record.msg, str) else ""
        record.msg, record.args = f"{template} (not formatted: {type(error).__name__})", ()


def _hide(record: logging.LogRecord, secrets: list[str]) -> None:
    attributes = vars(record)
    extra = {name: attributes[name] for name in attributes.keys() - _STANDARD}
    is_ours = record.name.partition(".")[0] in ("stepwell", "celery")
    if is_ours and isinstance(data := extra.get("data"), dict):  # Celery's copy of the failure
        extra["data"] = {
            name: scrub_briefly(each, secrets) if _is_long(each) else each
            for name, each in data.items()
        }
    attributes.update(scrub_data(extra, secrets))
    error = record.exc_info and record.exc_info[1]
    if error and (safe := without_secrets(error, secrets)) is not error:
        record.exc_info = (type(safe), safe, safe.__traceback__)
        record.exc_text = scrub_traceback(error, secrets)[0]
    record.stack_info = record.stack_info and scrub(record.stack_info, secrets, is_code=True)
    if isinstance(record.msg, Mapping) and not record.args:  # for a JSON formatter
        record.msg = scrub_data(record.msg, secrets)
        return
    message = record.getMessage()
    if (hidden := (scrub_briefly if is_ours else scrub)(message, secrets)) != message:
        record.msg, record.args = hidden, ()


def _is_long(value: object) -> bool:
    return isinstance(value, str) and len(value) > LONGEST


class VisitFormatter(logging.Formatter):
    """Puts the visit before the message, and leaves the rest to another formatter."""

    def __init__(self, inner: logging.Formatter) -> None:
        super().__init__()
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        context = VISIT_CONTEXT.get()
        if context and (fields := context.fields()):
            place = " ".join(f"{name}={fields[name]}" for name in ("instance", "node", "visit"))
            record = copy.copy(record)
            record.msg, record.args = f"[{place}] {record.getMessage()}", ()
        return self._inner.format(record)
