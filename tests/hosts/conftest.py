"""Django in this process, on a new database for each test.

DJANGO_SETTINGS_MODULE stays unset, so no Celery app or subprocess of another test notices it.
"""

import django
import pytest
from asgiref.local import Local
from django.apps import apps
from django.conf import settings
from django.db import connections
from sqlalchemy import make_url

from stepwell import Field, Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY

if not settings.configured:
    settings.configure(
        INSTALLED_APPS=["tests.hosts.shop"],
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        LOGGING_CONFIG=None,
        TIME_ZONE="",  # a name would become the whole process's zone
    )
    django.setup()
    settings.TIME_ZONE = "Asia/Tokyo"


def database_settings(database_url):
    url = make_url(database_url)
    return {
        "ENGINE": "django.db.backends." + ("sqlite3" if url.host is None else "postgresql"),
        "NAME": url.database,
        "USER": url.username or "",
        "PASSWORD": url.password or "",
        "HOST": url.host or "",
        "PORT": url.port or "",
    }


@pytest.fixture
def use_databases(monkeypatch):
    def use(**databases):
        monkeypatch.setattr(connections, "_connections", Local(thread_critical=True))
        monkeypatch.setattr(connections, "settings", connections.configure_settings(databases))

    yield use
    connections.close_all()


@pytest.fixture
def project(use_databases, database_url, tmp_path):
    other = database_settings(f"sqlite:///{tmp_path}/other.db")
    use_databases(default=database_settings(database_url), other=other)
    with connections["default"].schema_editor() as editor:
        for model in apps.get_models():
            if not model._meta.proxy:
                editor.create_model(model)


@pytest.fixture
def wf(project):
    wf = Workflows(django=True)
    fields = {
        "state": Field("string", writable=True),
        "code": "string",
        "lines": "integer",
        "total": "decimal",
        "checked_at": Field("datetime", writable=True),
        "plan": Field("string", path="team.plan"),
        "buyer": "party",
    }
    wf.subject("order", apps.get_model("shop.Order"), owner="team_id", fields=fields)
    wf.owner(apps.get_model("shop.Team"), {"plan": "string"})
    wf.step("t.echo")(lambda ctx: ctx.config)
    yield wf
    wf.close()


@pytest.fixture
def harness(wf):
    with Harness(wf, now=MONDAY) as harness:
        yield harness


@pytest.fixture
def sent(wf, harness):
    """The messages that have left and have not been run."""
    return wf.runtime.dispatcher.messages
