"""Stepwell's own Celery app, for hosts that do not bring one."""

from celery import Celery

from stepwell.workflows.engine.settings import Settings

from . import amqp, names
from .brokers import spool
from .brokers.addresses import broker_settings


def create_app(settings: Settings) -> Celery:
    """It does not become the current app, so the host's `shared_task`s stay where they are."""
    spool.register()
    url = settings.broker_url or spool.spool_url(settings.home / "broker")
    app = Celery(names.APP, amqp=amqp.NAME, set_as_current=False)
    app.config_from_object("stepwell.celeryconfig")
    app.conf.update(broker_settings(url))
    return app
