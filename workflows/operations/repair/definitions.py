"""Pausing a definition: its instances run no step, and new ones wait at their trigger."""

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...engine.state import pauses
from ...store import definitions
from ...store.definitions import DefinitionRow


def pause(tx: Transaction, locked: DefinitionRow, by: By) -> None:
    if locked.paused_at is None:
        definitions.change(tx, locked.id, paused_at=tx.now())
        by.record(tx, "definition.paused", locked.owner, locked.key)


def resume(runtime: Runtime, tx: Transaction, locked: DefinitionRow, by: By) -> None:
    if locked.paused_at is not None:
        definitions.change(tx, locked.id, paused_at=None)
        pauses.wake_later(runtime, tx, definition=locked.key)
        by.record(tx, "definition.resumed", locked.owner, locked.key)
