"""Naming what holds an old snapshot, and so keeps PostgreSQL from removing dead rows."""

from collections.abc import Iterator
from datetime import timedelta

from ...db.transaction import Transaction
from .findings import Finding
from .queries import horizon

OLD_TRANSACTIONS, OLD_DURATION = 5000, timedelta(minutes=5)
_NAMED = 3

_ADVICE = {
    "session": (
        "Let it finish, or end it with SELECT pg_terminate_backend({name})."
        " idle_in_transaction_session_timeout ends forgotten ones."
        " If it serves a standby, end the long query there."
    ),
    "prepared transaction": "Have its coordinator finish it, or run COMMIT or ROLLBACK PREPARED.",
    "replication slot": (
        "End the long query on its standby, or turn hot_standby_feedback off there."
        " If the standby is gone, run SELECT pg_drop_replication_slot('{name}')."
    ),
}


def check_snapshots(tx: Transaction) -> Iterator[Finding]:
    for holder in list(filter(_is_old, horizon.holders(tx)))[:_NAMED]:
        message = f"{_describe(holder)}, so PostgreSQL cannot remove dead rows and the tables grow"
        advice = _ADVICE[holder.kind].format(name=holder.name)
        yield Finding("warning", "old_snapshot", message, advice)


def _is_old(holder: horizon.Holder) -> bool:
    is_long = holder.duration is not None and holder.duration >= OLD_DURATION
    return is_long or holder.transactions >= OLD_TRANSACTIONS


def _describe(holder: horizon.Holder) -> str:
    name = f"with pid {holder.name}" if holder.kind == "session" else repr(holder.name)
    known = (("user", holder.role), ("application", holder.application_name))
    whose = ", ".join(f"{what} {value!r}" for what, value in known if value)
    age = f"{holder.transactions:,} transactions"
    if holder.duration is not None:
        age = f"{holder.duration.total_seconds():,.0f} s and {age}"
    return f"the {holder.kind} {name}{whose and f' ({whose})'} has held a snapshot for {age}"
