"""Deleting hides a definition and stops its starts. Its rows stay, and so it can be restored."""

from contextlib import suppress

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...engine.start.starts import unknown_definition
from ...language.errors import StepwellError
from ...language.names import check_definition_key
from ...language.templates import child_starters
from ...language.validation import InvalidGraph
from ...store import definitions
from ...store.definitions import DefinitionRow
from . import editing

# The status of one that was active when deleted. Starts in flight check for "active" as they write.
_WAS_ACTIVE = "deleted"


def delete(tx: Transaction, definition: DefinitionRow, by: By, *, force: bool) -> None:
    key = definition.key
    if definition.paused_at:
        message = f"{key} is paused, and its instances would be held for good; resume it first"
        raise StepwellError("definition_in_use", message)
    if not force and (parents := _parents(tx, definition)):
        raise StepwellError(
            "definition_in_use",
            f"{key} is started by {', '.join(parents)}, whose instances would fail without it;"
            " change those first, or force the deletion",
            {"parents": parents},
        )
    status = _WAS_ACTIVE if definition.status == "active" else definition.status
    editing.stop(tx, definition, status=status, deleted_at=tx.now())
    editing.record(tx, by, "deleted", definition, forced=bool(force))


def restore(runtime: Runtime, tx: Transaction, key: str, owner: str, by: By) -> None:
    """One that was active is so again, or retired if its graph no longer passes validation."""
    check_definition_key(key)
    definition = definitions.lock(tx, key, owner)
    if definition is None:
        raise unknown_definition(tx, key, owner)
    if definition.deleted_at is None:
        return
    definitions.change(tx, definition.id, deleted_at=None)
    if definition.status == _WAS_ACTIVE:
        definitions.change(tx, definition.id, status="retired")
        with suppress(InvalidGraph):
            editing.start(runtime, tx, definition)
    editing.record(tx, by, "restored", definition, status=editing.find(tx, key, owner).status)


def _parents(tx: Transaction, definition: DefinitionRow) -> list[str]:
    """Of its own owner only: an app-wide parent falls back from a fork to the app-wide child."""
    return sorted(
        {
            row.key
            for row in definitions.in_use_naming(tx, definition.owner, definition.key)
            for *_, config in child_starters(row.graph)
            if config["definition"] == definition.key
        }
    )
