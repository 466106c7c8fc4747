"""What Celery shows of stepwell's tasks, in its logs and to monitors."""

import logging
from typing import Any

from celery import signals
from celery.app.defaults import DEFAULTS
from celery.utils.saferepr import saferepr
from celery.worker import request

from stepwell.workflows.observability import logs
from stepwell.workflows.observability.redaction import scrub_data, secrets_in

from . import names

# These print whole messages: to the pool at the debug level, and those that cannot be read.
_TELLERS = ("celery.pool", "celery.worker.consumer.consumer")
_DEFAULT_FORMATS = [str(DEFAULTS[name]) for name in ("worker_log_format", "worker_task_log_format")]
_LONGEST_REPR = 1024


class Request(request.Request):
    """Shows a start, emit or signal without its secrets, whatever its producer wrote."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        given = (self.args, self.kwargs)
        secrets = secrets_in(given)
        self._argsrepr, self._kwargsrepr = (
            saferepr(scrub_data(each, secrets), _LONGEST_REPR) for each in given
        )
        self.request_dict.update(argsrepr=self._argsrepr, kwargsrepr=self._kwargsrepr)

    def info(self, safe: bool = False) -> Any:
        """For `celery inspect` and Flower's page of a worker."""
        return super().info(safe=True)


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
    if task := next((each for each in names.INTAKE if each in text), None):
        if record.name == "celery.pool":
            record.msg, record.args = "TaskPool: Apply %s", (task,)
        else:
            logs.hide_secrets(record)
    return True
