"""The released commit, a release that is still to come, and another release's database."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from sqlalchemy import NullPool, create_engine, text

from stepwell import migrations
from stepwell.workflows.db import migrating, schema
from stepwell.workflows.db.connect import parse_url

ROOT = Path(__file__).resolve().parents[2]
RELEASED_COMMIT, RELEASED = "d090416", "0001"  # the last release, and its revision
CURRENT = schema.REVISION
EARLIER, LATER = (f"{int(CURRENT) + step:04}" for step in (-1, 1))
LATER_REVISION = Path(__file__).with_name("later_revision.py").read_text()


def check_out(folder, *paths):
    """Puts the released commit's files there, or only those at the paths."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASED_COMMIT, *paths], capture_output=True, check=False
    )
    assert archive.returncode == 0, (
        f"This test needs the released commit {RELEASED_COMMIT} from git's history. In a shallow"
        f" clone, run `git fetch --unshallow`. Git said: {archive.stderr.decode()}"
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        files.extractall(folder)
    return folder


class Release:
    """The released commit's code."""

    def __init__(self, folder):
        paths = ("src", "workflows", "tasks", "migrations", "celeryconfig.py")
        self.source = check_out(folder, *paths) / "src"

    def run(self, module, *arguments):
        """Runs a module of today's tests on it, and gives what that printed."""
        ran = subprocess.run(
            [sys.executable, "-m", module, *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(self.source), str(ROOT)])},
            capture_output=True,
            text=True,
            check=False,
        )
        assert ran.returncode == 0, ran.stderr[-4000:]
        return ran.stdout


def add_revision(scripts, source):
    header = f'revision, down_revision = "{LATER}", "{CURRENT}"\n'
    (scripts / "versions" / f"r{LATER}_later.py").write_text(source + "\n" + header)


def become_later(monkeypatch, folder, source=LATER_REVISION):
    scripts = shutil.copytree(migrations.__path__[0], folder / "migrations")
    add_revision(scripts, source)
    monkeypatch.setattr(migrating, "SCRIPTS", str(scripts))
    monkeypatch.setattr(schema, "REVISION", LATER)


def later_release(folder):
    """A copy of today's code with one more revision. Gives the environment that runs it."""
    package = shutil.copytree(ROOT / "src/stepwell", folder / "later/stepwell")
    add_revision(package / "migrations", LATER_REVISION)
    file = package / "workflows/db/schema.py"
    file.write_text(file.read_text().replace(f'REVISION = "{CURRENT}"', f'REVISION = "{LATER}"'))
    return {"PYTHONPATH": os.pathsep.join([str(package.parent), str(ROOT)])}


def connect(url):
    """Past stepwell, and so past its check."""
    return create_engine(parse_url(url), poolclass=NullPool).connect()


def ask(wf, query):
    with connect(wf.database_url) as connection:
        return connection.exec_driver_sql(query).scalars().all()


def stamp(url, revision):
    """Say that the tables are at this revision, and that no older code may run on them."""
    with connect(url) as connection, connection.begin():
        change = text("UPDATE stepwell_version SET version_num = :to, oldest = :oldest")
        connection.execute(change, {"to": revision, "oldest": revision})
