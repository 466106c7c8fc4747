"""The ledger behind `once()`: a row for each effect that has committed, with its result."""

from typing import Any, NamedTuple

from sqlalchemy import Text, bindparam, cast, column, extract, func, select, table, update

from ..db.sql import upsert
from ..db.transaction import Transaction
from .tables import effects

e = effects.c

_BEGIN = upsert(effects, lambda insert: insert.on_conflict_do_nothing().returning(e.key))
_KEYED = (e.instance_id == bindparam("instance")) & (e.key == bindparam("effect"))
_STORE = update(effects).where(_KEYED)
_RESULT = select(e.result).where(_KEYED)
_BOUND_IDLING = select(
    func.set_config("idle_in_transaction_session_timeout", bindparam("idle"), True)
)
_BOUND_WAITS = _BOUND_IDLING.add_columns(
    func.set_config("lock_timeout", bindparam("lock"), True),
    func.pg_backend_pid().label("pid"),
    cast(extract("epoch", func.transaction_timestamp()), Text).label("began"),
)
_activity = table("pg_stat_activity", column("pid"), column("xact_start")).c
_END = select(func.pg_terminate_backend(_activity.pid)).where(
    _activity.pid == bindparam("pid"),
    cast(extract("epoch", _activity.xact_start), Text) == bindparam("began"),
)


class ServerTransaction(NamedTuple):
    """How PostgreSQL knows a transaction, whatever pooler stands before it."""

    pid: int
    began: str


def begin(tx: Transaction, instance_id: str, key: str) -> bool:
    """Take the key, waiting for whoever else is taking it. False if the effect has happened."""
    return tx.run(_BEGIN(tx.dialect), instance_id=instance_id, key=key).first() is not None


def store(tx: Transaction, instance_id: str, key: str, result: Any) -> None:
    if result is not None:
        tx.run(_STORE, instance=instance_id, effect=key, result=result)


def result(tx: Transaction, instance_id: str, key: str) -> Any:
    return tx.run(_RESULT, instance=instance_id, effect=key).scalar()


def bound_idling(tx: Transaction, seconds: float) -> None:
    """Have the server end this transaction if its process freezes while it holds rows."""
    if tx.dialect == "postgresql":
        tx.run(_BOUND_IDLING, idle=_milliseconds(seconds))


def bound_waits(tx: Transaction, *, idle: float, lock: float) -> ServerTransaction | None:
    """As `bound_idling`, and each of its waits for a lock too."""
    if tx.dialect != "postgresql":
        return None
    row = tx.run(_BOUND_WAITS, idle=_milliseconds(idle), lock=_milliseconds(lock)).one()
    return ServerTransaction(row.pid, row.began)


def end(tx: Transaction, other: ServerTransaction) -> None:
    """Roll another transaction back with its session, if it is still open."""
    tx.atomic()
    tx.connection.exec_driver_sql("SET LOCAL ROLE NONE")  # or it could not see that session
    tx.run(_END, **other._asdict())


def went_silent(error: BaseException | None) -> bool:
    """Whether the error or its cause is that of a connection that stepwell has given up."""
    from ..db.silence import Silent  # psycopg is slow to import

    return error is not None and (isinstance(error, Silent) or went_silent(error.__cause__))


def _milliseconds(seconds: float) -> str:
    return str(min(round(seconds * 1000), 2**31 - 1))


def lock_in(error: BaseException | None) -> str | None:
    """The lock, in the server's words, if the error or its cause is a wait for one that ran out."""
    statement = None
    while error is not None:
        cause: Any = error
        statement = statement or getattr(cause, "statement", None)
        if getattr(cause, "sqlstate", None) == "55P03":
            return str(cause.diag.context or statement or cause)
        if getattr(cause, "sqlite_errorname", None) == "SQLITE_BUSY":
            return "SQLite's one write lock"
        error = error.__cause__
    return None
