"""What Celery shows of stepwell's tasks, in its logs and to monitors."""

import logging
from collections.abc import Iterator
from typing import Any

from celery import signals
from celery.app.defaults import DEFAULTS
from celery.utils.saferepr import saferepr
from celery.worker import request

from stepwell.workflows.language.redaction import scrub_data, secrets_in
from stepwell.workflows.operations.observability import logs

from . import names

# These print whole messages: to the pool at the debug level, and those that cannot be read.
_TELLERS = ("celery.pool", "celery.worker.consumer.consumer")
_DEFAULT_FORMATS = [str(DEFAULTS[name]) for name in ("worker_log_format", "worker_task_log_format")]
_LONGEST_REPR, _LEVELS = 1024, 3


class Request(request.Request):
    """Shows a start, emit, signal or reply without its secrets, whatever its producer wrote."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = (self.args, self.kwargs)
        secrets = secrets_in(given)
        self._argsrepr, self._kwargsrepr = (shown(each, secrets) for each in given)
        self.request_dict.update(argsrepr=self._argsrepr, kwargsrepr=self._kwargsrepr)

    def info(self, safe: bool = False) -> Any:
        """For `celery inspect` and Flower's page of a worker."""
        return super().info(safe=True)


def shown(data: Any, secrets: list[str]) -> str:
    head = _head(data, _LEVELS, iter(range(_LONGEST_REPR)))
    return saferepr(scrub_data(head, secrets), _LONGEST_REPR, _LEVELS)


def _head(data: Any, levels: int, room: Iterator[int]) -> Any:
    """No more members than a repr has room for: scrubbing the rest would hold the worker up."""
    if not isinstance(data, dict | list | tuple) or not data:
        return data
    if not levels:
        return {0: 0} if isinstance(data, dict) else [0]  # which shows as {...} or [...]
    if isinstance(data, dict):
        return {key: _head(data[key], levels - 1, room) for key, _ in zip(data, room, strict=False)}
    items = [_head(item, levels - 1, room) for item, _ in zip(data, room, strict=False)]
    return items if isinstance(data, list) else tuple(items)


def prepare_logs() -> None:
    """As a worker starts, before Celery sets its logging up."""
    signals.after_setup_logger.connect(_show_visits)
    signals.after_setup_task_logger.connect(_show_visits)
    for name in _TELLERS:
        logging.getLogger(name).addFilter(_hide_messages)


def _show_visits(logger: logging.Logger, **_: object) -> None:
    """A format that the application chose stays as it is."""
    for handler in logger.handlers:
        formatter = handler.formatter
        if formatter and formatter._fmt in _DEFAULT_FORMATS:
            handler.setFormatter(logs.VisitFormatter(formatter))


def _hide_messages(record: logging.LogRecord) -> bool:
    text = repr(record.args)
    if task := next((each for each in names.WITH_DATA if each in text), None):
        if record.name == "celery.pool":
            record.msg, record.args = "TaskPool: Apply %s", (task,)
        else:
            logs.hide_secrets(record)
    return True
