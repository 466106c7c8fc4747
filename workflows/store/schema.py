"""The revision of the tables that this code needs, and the refusal of any other."""

from sqlalchemy import URL, Text, column, select, table

from .connect import SchemaMismatch, place_of
from .transaction import Transaction

REVISION = "0001"
VERSION_TABLE = "stepwell_version"
TRUSTED_FOR = 1.0  # seconds after which a process reads the revision again

READ = select(table(VERSION_TABLE, column("version_num", Text)))


def require(tx: Transaction, url: URL) -> None:
    found = max((row.version_num for row in tx.rows(READ)), default="")
    if found != REVISION:
        raise mismatch(found, url)


def mismatch(found: str, url: URL) -> SchemaMismatch:
    state = f"{place_of(url)} is at revision {found or 'none'}, and this stepwell needs {REVISION}"
    if found > REVISION:
        remedy = "run `pip install --upgrade <stepwell's path or git URL>` here, and restart"
        return SchemaMismatch("schema_too_new", f"{state}; {remedy}")
    return SchemaMismatch("not_migrated", f"{state}; run `stepwell migrate`")
