"""The ledger behind `once()`: a row for each effect that has committed, with its result."""

from typing import Any

from sqlalchemy import bindparam, func, select, update

from .sql import upsert
from .tables import effects
from .transaction import Transaction

e = effects.c

_BEGIN = upsert(effects, lambda insert: insert.on_conflict_do_nothing().returning(e.key))
_KEYED = (e.instance_id == bindparam("instance")) & (e.key == bindparam("effect"))
_STORE = update(effects).where(_KEYED)
_RESULT = select(e.result).where(_KEYED)
_BOUND_IDLING = select(
    func.set_config("idle_in_transaction_session_timeout", bindparam("idle"), True)
)
_BOUND_WAITS = _BOUND_IDLING.add_columns(func.set_config("lock_timeout", bindparam("lock"), True))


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


def bound_waits(tx: Transaction, *, idle: float, lock: float) -> None:
    """As `bound_idling`, and each of its waits for a lock too."""
    if tx.dialect == "postgresql":
        tx.run(_BOUND_WAITS, idle=_milliseconds(idle), lock=_milliseconds(lock))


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
