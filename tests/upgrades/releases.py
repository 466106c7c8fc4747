"""Making this process a later release, and a database another release's."""

import shutil
from pathlib import Path

from sqlalchemy import NullPool, create_engine, text

from stepwell import migrations
from stepwell.workflows.store import migrating, schema
from stepwell.workflows.store.connect import parse_url

CURRENT = schema.REVISION
EARLIER, LATER = (f"{int(CURRENT) + step:04}" for step in (-1, 1))


def become_later(monkeypatch, folder):
    scripts = shutil.copytree(migrations.__path__[0], folder / "migrations")
    shutil.copy(Path(__file__).with_name("later_revision.py"), scripts / "versions")
    monkeypatch.setattr(migrating, "SCRIPTS", str(scripts))
    monkeypatch.setattr(schema, "REVISION", LATER)


def connect(url):
    """Past stepwell, and so past its check."""
    return create_engine(parse_url(url), poolclass=NullPool).connect()


def stamp(url, revision):
    with connect(url) as connection, connection.begin():
        connection.execute(text("UPDATE stepwell_version SET version_num = :to"), {"to": revision})
