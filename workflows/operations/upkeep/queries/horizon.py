"""What keeps PostgreSQL from removing dead rows. Every role may read these columns."""

from datetime import timedelta
from typing import Literal, NamedTuple

from sqlalchemy import exc, text

from ....db.rows import each
from ....db.transaction import Transaction

# A transaction that has written, in whichever database, shows in every snapshot taken since. So
# such snapshots are left out, and so is that of a VACUUM, which holds nothing back.
_HOLDERS = text("""
WITH holders AS (
  SELECT 'session' AS kind, pid::text AS name, usename::text AS role, application_name,
    statement_timestamp() - xact_start AS duration, backend_xid AS xid,
    CASE WHEN datname IS NULL OR datname = current_database() THEN backend_xmin END AS snapshot
  FROM pg_stat_activity
  WHERE pid <> pg_backend_pid() AND usename IS NOT NULL
    AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
  UNION ALL
  SELECT 'prepared transaction', gid, owner, NULL, statement_timestamp() - prepared,
    transaction, NULL
  FROM pg_prepared_xacts
  UNION ALL
  SELECT 'replication slot', slot_name, NULL, NULL, NULL, NULL, xmin FROM pg_replication_slots
), aged AS (
  SELECT kind, name, role, application_name, duration, greatest(age(xid), CASE
    WHEN NOT EXISTS (SELECT FROM holders other WHERE other.xid = holders.snapshot)
    THEN age(snapshot) END) AS transactions
  FROM holders
)
SELECT * FROM aged WHERE transactions IS NOT NULL ORDER BY transactions DESC, name
""")


class Holder(NamedTuple):
    kind: Literal["session", "prepared transaction", "replication slot"]
    name: str  # a session's is its process id
    role: str | None
    application_name: str | None
    duration: timedelta | None  # of another role's session, only with `pg_read_all_stats`
    transactions: int  # that have written since, on the whole server


def holders(tx: Transaction) -> list[Holder]:
    """Oldest first."""
    if tx.dialect != "postgresql":
        return []
    try:
        return each(Holder, tx.run(_HOLDERS))
    except exc.DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != "42501":  # the views have been revoked
            raise
        return []
