"""Pausing an owner: no starts or manual retries, and no wait ends. Running steps finish."""

from typing import Any

from ..language.errors import StepwellError
from ..store import owners
from ..store.transaction import Transaction
from . import matching
from .apply import enqueue
from .runtime import Runtime


def holds(runtime: Runtime, owner: str) -> bool:
    if not owner:
        return False
    with runtime.database.open() as tx:
        return owners.is_paused(tx, owner)


def refuse_if_paused(tx: Transaction, owner: str) -> None:
    if owner and owners.is_paused(tx, owner):
        raise StepwellError("owner_paused", f'the owner "{owner}" is paused')


def resume(runtime: Runtime, tx: Transaction, owner: str) -> None:
    """The waits are woken after the commit, so that none can still see the pause."""
    tx.atomic()
    owners.resume(tx, owner)
    enqueue(runtime, tx, [("resume_owner", {"owner": owner})])


def wake_waits(runtime: Runtime, payload: dict[str, Any]) -> None:
    with runtime.database.open() as tx:
        matching.nudge(runtime, tx, owners.active_instances(tx, payload["owner"]))
