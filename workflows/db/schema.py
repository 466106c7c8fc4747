"""The revision of the tables that this code needs, and which others it may run on."""

from typing import NamedTuple

from sqlalchemy import URL, Boolean, Text, column, select, table

from .connect import SchemaMismatch, place_of
from .transaction import Transaction

REVISION = "0010"
VERSION_TABLE = "stepwell_version"
TRUSTED_FOR = 1.0  # seconds after which a process reads the revision again

version = table(
    VERSION_TABLE, column("version_num", Text), column("oldest", Text), column("indexing", Boolean)
)
READ = select(version.c.version_num)
READ_ALL = select(version)
_HAS_ALL = "0002"  # the revision that added the other columns


class State(NamedTuple):
    revision: str  # empty while there are no tables
    oldest: str = ""  # the oldest revision whose code may run on them
    indexing: bool = False  # whether the revision's indexes are still to be built

    @property
    def is_behind(self) -> bool:
        return self.revision < REVISION or (self.revision == REVISION and self.indexing)

    @property
    def is_too_new(self) -> bool:
        return self.oldest > REVISION


def read(tx: Transaction) -> State:
    found = max((row.version_num for row in tx.rows(READ)), default="")
    return State(*tx.rows(READ_ALL)[0]) if found >= _HAS_ALL else State(found)


def require(tx: Transaction, url: URL) -> None:
    state = read(tx)
    if state.is_behind or state.is_too_new:
        raise mismatch(state, url)


def mismatch(state: State, url: URL) -> SchemaMismatch:
    found = f"{place_of(url)} is at revision {state.revision or 'none'}"
    if state.is_too_new:
        return SchemaMismatch(
            "schema_too_new",
            f"{found}, which needs a stepwell of revision {state.oldest} or later, and this one's"
            f" is {REVISION}; run `pip install --upgrade <stepwell's path or git URL>` here,"
            " and restart",
        )
    lack = "but its indexes are not built yet"
    if state.revision < REVISION:
        lack = f"and this stepwell needs {REVISION}"
    return SchemaMismatch("not_migrated", f"{found}, {lack}; run `stepwell migrate`")
