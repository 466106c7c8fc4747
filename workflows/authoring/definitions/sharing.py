"""What an owner may see of the app-wide definitions that it runs."""

from dataclasses import dataclass, replace

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...language.names import check_definition_key
from ...store import definitions
from ...store.definitions import ListedDefinition
from . import editing, inspecting
from .inspecting import Overlay
from .views import Definition, Version


@dataclass(frozen=True)
class SharedDefinition(Definition):
    """`overlay` counts only the owner's instances."""

    published: Version
    overlay: Overlay


def listed(tx: Transaction, owner: str) -> list[Definition]:
    # An app-wide schedule is the application's, even where its `for_each` covers this owner.
    return [replace(Definition.of(row), next_slot_at=None) for row in _in_effect(tx, owner)]


def get(tx: Transaction, key: str, owner: str) -> SharedDefinition:
    """The refusal is the same for a draft as for no definition, and suggests no keys."""
    check_definition_key(key)
    for row in _in_effect(tx, owner, key):
        published = Version.of(editing.version(tx, row, row.number))
        overlay = inspecting.overlay(tx, row, row.number, owner)
        found = SharedDefinition.of(row, published=published, overlay=overlay)
        return replace(found, next_slot_at=None)
    message = f'no shared definition "{key}" is in effect for the owner "{owner}"'
    raise StepwellError("unknown_definition", message)


def _in_effect(tx: Transaction, owner: str, key: str | None = None) -> list[ListedDefinition]:
    if not owner:
        raise StepwellError("invalid_argument", "give the owner whom definitions are shared with")
    published = [row for row in definitions.listed(tx, [owner, ""], key) if row.version_id]
    replaced = {row.key for row in published if row.owner}
    return [row for row in published if row.key not in replaced]
