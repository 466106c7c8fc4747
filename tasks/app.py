"""Stepwell's own Celery app, for hosts that do not bring one."""

from celery import Celery
from kombu.transport import TRANSPORT_ALIASES

from stepwell.workflows.engine.settings import Settings
from stepwell.workflows.language.errors import StepwellError, did_you_mean

from . import names, spool


def create_app(settings: Settings) -> Celery:
    """It does not become the current app, so the host's `shared_task`s stay where they are."""
    spool.register()
    url = settings.broker_url or spool.spool_url(settings.home / "broker")
    scheme, separator, _ = url.partition("://")
    if not separator or scheme.partition("+")[0] not in TRANSPORT_ALIASES:
        hint = did_you_mean(scheme, TRANSPORT_ALIASES) if separator else ""
        raise StepwellError(
            "invalid_setting", f"STEPWELL_BROKER_URL must be like redis://host:6379/0{hint}"
        )
    app = Celery(names.APP, set_as_current=False)
    app.config_from_object("stepwell.celeryconfig")
    # A CELERY_BROKER_URL meant for the host's app would override `broker_url` alone.
    app.conf.update(broker_url=url, broker_read_url=url, broker_write_url=url)
    try:
        app.connection_for_write()  # parses the URL, and does not connect
    except ValueError as error:
        raise StepwellError(
            "invalid_setting", "STEPWELL_BROKER_URL has a bad host or port"
        ) from error
    return app
