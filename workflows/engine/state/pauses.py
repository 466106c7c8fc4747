"""Pausing an owner: no starts or manual retries, and no wait ends. Running steps finish."""

from typing import Any

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...store import owners, pauses
from ..runtime import Runtime
from . import matching
from .apply import enqueue

_PAGE = 500


def holds(runtime: Runtime, owner: str) -> bool:
    if not owner:
        return False
    with runtime.database.open() as tx:
        return owners.is_paused(tx, owner)


def refuse_if_paused(tx: Transaction, owner: str) -> None:
    if owner and owners.is_paused(tx, owner):
        raise StepwellError("owner_paused", f'the owner "{owner}" is paused')


def resume(runtime: Runtime, tx: Transaction, owner: str) -> None:
    tx.atomic()
    owners.resume(tx, owner)
    wake_later(runtime, tx, owner=owner)


def wake_later(runtime: Runtime, tx: Transaction, **whose: str) -> None:
    """After the commit, so that no instance can still see the pause."""
    enqueue(runtime, tx, [("resume", whose)])


def wake(runtime: Runtime, payload: dict[str, Any]) -> None:
    with runtime.database.open() as tx:
        held = pauses.held(tx, **payload)
    for start in range(0, len(held), _PAGE):
        with runtime.database.open() as tx:
            matching.wake(runtime, tx, held[start : start + _PAGE])
