"""An empty, migrated database for each test."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL

from stepwell.api.workflows import Workflows
from stepwell.testing import queries
from stepwell.workflows.db import migrating
from stepwell.workflows.language.errors import StepwellError


def migrated_file(folder: Path) -> Path:
    file = folder / "empty.db"
    migrating.migrate(_url(file))
    return file


@contextmanager
def copy_of(file: Path) -> Iterator[str]:
    """Copying is much quicker than migrating."""
    with TemporaryDirectory(dir=file.parent, ignore_cleanup_errors=True) as folder:
        yield str(_url(shutil.copy(file, Path(folder, "test.db"))))


@contextmanager
def borrowed(wf: Workflows, url: str) -> Iterator[str]:
    """Stepwell's tables must be empty at first, so that emptying them deletes only the test's."""
    with wf.runtime.on_database(url):
        with wf.runtime.database.explaining(), wf.runtime.database.unchecked() as tx:
            tables = queries.occupied(tx)
        if tables:
            raise StepwellError(
                "database_not_empty",
                f"{wf.database_url} has rows in {', '.join(tables)}; give tests a database that"
                " nothing else uses, and make it anew if a killed run has left these",
            )
        wf.migrate()
    try:
        yield url
    finally:
        with wf.runtime.on_database(url), wf.runtime.database.open() as tx:
            queries.empty(tx)


def _url(file: Path | str) -> URL:
    return URL.create("sqlite", database=str(file))
