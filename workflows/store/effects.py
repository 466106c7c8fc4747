"""The ledger behind `once()`: a row for each effect that has committed, with its result."""

from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    Insert,
    Text,
    bindparam,
    cast,
    column,
    func,
    select,
    table,
    true,
    update,
)

from ..db.sql import fixed, upsert
from ..db.transaction import Transaction
from . import claims
from .tables import effects, instances

e, i = effects.c, instances.c

_INSTANCE, _EFFECT = bindparam("instance", type_=Text), bindparam("effect", type_=Text)
_KEYED = (e.instance_id == _INSTANCE) & (e.key == _EFFECT)
_STORE = update(effects).where(_KEYED).values(result=bindparam("stored"))
_RESULT = select(e.result).where(_KEYED)
_IDLING = func.set_config("idle_in_transaction_session_timeout", bindparam("idle"), True)
_BOUND_IDLING = select(_IDLING)
# In a WHERE clause it takes effect before that statement waits for a row, and saves a round trip.
_BOUND_WAITS = _IDLING.is_not(None) & func.set_config(
    "lock_timeout", bindparam("lock"), True
).is_not(None)
_TAG = bindparam("tag", type_=BigInteger)
_FENCE = (
    select(i.id)
    .where(i.id == _INSTANCE, i.token == bindparam("token"), _BOUND_WAITS)
    .with_for_update(key_share=True)
)
_STORE_AND_FENCE = _FENCE.add_cte(_STORE.cte("stored"))
_locks = table("pg_locks", *map(column, ("pid", "locktype", "classid", "objid"))).c
_END = select(func.pg_terminate_backend(_locks.pid)).where(
    _locks.locktype == "advisory",
    cast(_locks.classid, BigInteger) * fixed(2**32) + cast(_locks.objid, BigInteger) == _TAG,
)
_INSERT = upsert(effects, lambda insert: insert.on_conflict_do_nothing().returning(e.key))


@cache
def _begin(dialect: str) -> Insert:
    tagged = func.pg_advisory_xact_lock(_TAG).is_not(None)
    row = select(_INSTANCE, _EFFECT).where(
        _BOUND_WAITS & tagged if dialect == "postgresql" else true()
    )
    return _INSERT(dialect).from_select(["instance_id", "key"], row)


def begin(
    tx: Transaction, instance_id: str, key: str, *, tag: int, idle: float, lock: float
) -> bool:
    """Take the key, waiting for whoever else is taking it. False if the effect has happened.

    From here on the transaction may stand `idle`, and wait for each `lock`, for so many seconds.
    `tag` is a random number by which `end` finds it, even if this statement's reply is lost.
    """
    bounds = {"idle": _milliseconds(idle), "lock": _milliseconds(lock)}
    return bool(tx.rows(_begin(tx.dialect), instance=instance_id, effect=key, tag=tag, **bounds))


def finish(
    tx: Transaction,
    instance_id: str,
    key: str,
    result: Any,
    *,
    token: str | None,
    idle: float,
    lock: float,
) -> bool:
    """Store the result, and lock the instance until the commit. False if the claim is lost."""
    values = {"instance": instance_id, "effect": key, "stored": result}
    if token and tx.dialect == "postgresql":
        bounds = {"idle": _milliseconds(idle), "lock": _milliseconds(lock)}
        statement = _FENCE if result is None else _STORE_AND_FENCE
        return bool(tx.rows(statement, token=token, **values, **bounds))
    if result is not None:
        tx.run(_STORE, **values)
    bound_idling(tx, idle)
    return not token or claims.is_held(tx, instance_id, token)


def result(tx: Transaction, instance_id: str, key: str) -> object:
    return tx.run(_RESULT, instance=instance_id, effect=key).scalar()


def bound_idling(tx: Transaction, seconds: float) -> None:
    """Have the server end this transaction if its process freezes while it holds rows."""
    if tx.dialect == "postgresql":
        tx.run(_BOUND_IDLING, idle=_milliseconds(seconds))


def end(tx: Transaction, tag: int) -> None:
    """Roll another transaction back with its session, whatever pooler stands before it."""
    tx.atomic()
    tx.connection.exec_driver_sql("SET LOCAL ROLE NONE")  # or it could not end that session
    tx.run(_END, tag=tag)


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
