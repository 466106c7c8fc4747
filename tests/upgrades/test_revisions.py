"""Released revisions stay as they are, and a new one leaves the last release running."""

from pathlib import Path

import pytest

from stepwell import migrations
from stepwell.workflows.db import migrating

from .releases import CURRENT, LATER, LATER_REVISION, RELEASED, become_later, check_out, connect
from .rules import breaches

HEADER = """
import sqlalchemy as sa
from alembic import op
from stepwell.workflows.db.indexing import Index
"""
BAD_STATEMENTS = {
    "DROP TABLE stepwell_chores": "removes or renames the table stepwell_chores",
    "ALTER TABLE stepwell_audit DROP reason": "removes or renames the column stepwell_audit.reason",
    "ALTER TABLE stepwell_workers RENAME pid TO p": "renames the column stepwell_workers.pid",
    "DROP INDEX stepwell_events_digest": "the index stepwell_events.stepwell_events_digest",
    "ALTER TABLE stepwell_outbox ALTER error SET NOT NULL": "the column stepwell_outbox.error",
    "ALTER TABLE stepwell_moves ALTER mover TYPE varchar(9)": "the column stepwell_moves.mover",
    "ALTER TABLE stepwell_turns ADD r float DEFAULT random()": "rewrites the table stepwell_turns",
    "ALTER TABLE stepwell_slots ADD x text NOT NULL": "required column stepwell_slots.x",
    "ALTER TABLE stepwell_waits ADD CHECK (name != '')": "tightens stepwell_waits",
    "CREATE TABLE stepwell_x (i text REFERENCES stepwell_instances)": "from being deleted",
    "CREATE INDEX x ON stepwell_inbox (taken)": "blocks writes to stepwell_inbox",
    "UPDATE stepwell_instances SET chain = 0": "changes rows of stepwell_instances",
}


@pytest.fixture(scope="module")
def scratch(postgres):
    yield (url := postgres.create_database())
    postgres.drop_database(url)


@pytest.fixture
def check(scratch):
    def check(released):
        with connect(scratch) as connection:  # which rolls back
            connection.begin()
            return breaches(connection, released)

    return check


def test_released_revisions_are_frozen(tmp_path):
    released = check_out(tmp_path, "migrations/first", "migrations/versions") / "migrations"
    files = [file.relative_to(released) for file in released.rglob("*.py")]
    assert Path("versions/r0001_tables.py") in files
    for file in files:
        today = Path(migrations.__path__[0], file).read_text()
        assert today == (released / file).read_text(), f"{file} is released; add a revision"


def test_revisions_are_numbered_in_order():
    numbers = [revision.number for revision in migrating.revisions()]
    assert numbers == [f"{number:04}" for number in range(1, int(CURRENT) + 1)]


def test_no_revision_disturbs_the_last_release(check):
    assert check(RELEASED) == []


def test_a_revision_may_add_and_loosen(check, monkeypatch, tmp_path):
    more = """
    op.alter_column("stepwell_workers", "pid", nullable=True)
    op.add_column("stepwell_workers", sa.Column("host", sa.Text))
indexes.append(Index("stepwell_workers_host", "stepwell_workers", "host, pid", unique=True))
"""
    become_later(monkeypatch, tmp_path, LATER_REVISION + more)
    assert check(CURRENT) == []


def test_a_revision_that_removes_tightens_or_blocks_is_refused(check, monkeypatch, tmp_path):
    source = f"""{HEADER}
oldest = "{LATER}"
indexes = [Index("y", "stepwell_refusals", "code", unique=True)]
def upgrade():
    for statement in {list(BAD_STATEMENTS)}:
        op.execute(statement)
"""
    become_later(monkeypatch, tmp_path, source)
    found = "\n".join(check(CURRENT))
    wanted = [*BAD_STATEMENTS.values(), "shuts out the last release", "tightens stepwell_refusals"]
    assert [words for words in wanted if words not in found] == []


@pytest.mark.parametrize("oldest", [CURRENT, ""])
def test_what_was_retired_is_removed_only_with_the_older_code(check, monkeypatch, tmp_path, oldest):
    source = (
        f'{HEADER}oldest = "{oldest}"\ndef upgrade(): op.drop_column("stepwell_workers", "pid")'
    )
    become_later(monkeypatch, tmp_path, source)
    [last] = (tmp_path / "migrations/versions").glob(f"r{CURRENT}_*.py")
    last.write_text(last.read_text() + 'retires = ["stepwell_workers.pid"]\n')
    refusal = [f"{LATER} removes or renames the column stepwell_workers.pid"]
    assert check(CURRENT) == ([] if oldest else refusal)
