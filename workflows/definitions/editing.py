"""Drafts, publishing and retiring. Each change holds the definition's row lock."""

from contextlib import nullcontext
from typing import Any

from sqlalchemy import Row

from ..engine import lifecycle
from ..engine.runtime import Runtime
from ..engine.starts import unknown_definition
from ..language.errors import StepwellError
from ..language.graph import blank_graph, compile_graph
from ..language.jsondata import checksum, plain
from ..language.names import check_definition_key
from ..language.schedule import schedule_of
from ..language.validation import InvalidGraph, Report, check_structure
from ..store import definitions
from ..store.keys import new_id
from ..store.transaction import Transaction
from .lookup import Validator


def lock(tx: Transaction, key: str, owner: str) -> Row[Any]:
    check_definition_key(key)
    definition = definitions.lock(tx, key, owner)
    if definition is None:
        raise unknown_definition(tx, key, owner)
    return definition


def create(
    runtime: Runtime,
    tx: Transaction,
    key: str,
    owner: str,
    *,
    name: str | None,
    description: str | None,
    subject_type: str | None,
    graph: Any,
) -> bool:
    """False if the key is taken."""
    check_definition_key(key)
    texts = {"name": key if name is None else name, "description": description}
    for what, text in texts.items():
        if text is not None and not isinstance(plain(text, what, "invalid_argument"), str):
            raise StepwellError("invalid_argument", f"{what} must be text")
    if subject_type is not None:
        runtime.subjects.source(subject_type)
    graph = blank_graph() if graph is None else graph
    _check_structure(runtime, graph)
    if not definitions.create(tx, key=key, owner=owner, subject_type=subject_type or "", **texts):
        return False
    _store_draft(runtime, tx, lock(tx, key, owner), graph)
    return True


def save_draft(
    runtime: Runtime, tx: Transaction, definition: Row[Any], graph: Any, expected: str | None = None
) -> None:
    _check_structure(runtime, graph)
    _expect(definitions.draft(tx, definition.id) or current(tx, definition), expected)
    _store_draft(runtime, tx, definition, graph)


def discard_draft(runtime: Runtime, tx: Transaction, definition: Row[Any]) -> None:
    if definition.version_id is None:
        _store_draft(runtime, tx, definition, blank_graph())
    elif draft := definitions.draft(tx, definition.id):
        definitions.delete_version(tx, draft.id)


def publish(
    runtime: Runtime, tx: Transaction, definition: Row[Any], expected: str | None = None
) -> Report:
    draft = definitions.draft(tx, definition.id)
    if draft is None:
        raise StepwellError("nothing_to_publish", f"{definition.key} has no draft")
    _expect(draft, expected)
    report = _check(runtime, tx, definition, draft)
    if definition.version_id:
        definitions.change_version(tx, definition.version_id, status="superseded")
    # A new id, since a process may have compiled this one in a transaction that was rolled back.
    version_id = new_id()
    definitions.change_version(
        tx, draft.id, id=version_id, status="published", published_at=tx.now()
    )
    _make_active(runtime, tx, definition, definitions.version(tx, version_id))
    _announce(runtime, tx, "definition.published", definition, version=draft.number)
    return report


def retire(runtime: Runtime, tx: Transaction, definition: Row[Any]) -> None:
    if definition.status != "retired":
        definitions.change(
            tx, definition.id, status="retired", trigger_event=None, next_slot_at=None
        )
        _announce(runtime, tx, "definition.retired", definition)


def activate(runtime: Runtime, tx: Transaction, definition: Row[Any]) -> None:
    version = current(tx, definition)
    if version is None:
        raise StepwellError("nothing_to_activate", f"{definition.key} has never been published")
    _check(runtime, tx, definition, version)  # what it names may have gone, or been taken, since
    _make_active(runtime, tx, definition, version)


def current(tx: Transaction, definition: Row[Any]) -> Row[Any] | None:
    return definitions.version(tx, definition.version_id) if definition.version_id else None


def _make_active(
    runtime: Runtime, tx: Transaction, definition: Row[Any], version: Row[Any]
) -> None:
    graph = compile_graph(version.graph, runtime.settings.timezone)
    next_slot_at = None
    if graph.trigger_kind == "schedule":
        now, pending = tx.now(), definition.next_slot_at
        # A slot that fell due just before, and that no sweep has taken yet, is kept.
        next_slot_at = pending if pending and pending <= now else schedule_of(graph).after(now)
    definitions.change(
        tx,
        definition.id,
        status="active",
        version_id=version.id,
        trigger_event=graph.trigger.config["event"] if graph.trigger_kind == "event" else None,
        next_slot_at=next_slot_at,
    )


def _check(runtime: Runtime, tx: Transaction, definition: Row[Any], version: Row[Any]) -> Report:
    validator = Validator(runtime, definition.owner, lambda: nullcontext(tx))
    report = validator.validate(version.graph, definition.subject_type or None, definition.key)
    if not report.valid:
        raise InvalidGraph(report)
    return report


def _check_structure(runtime: Runtime, graph: Any) -> None:
    report = check_structure(graph, runtime.settings)
    if not report.valid:
        raise InvalidGraph(report)


def _expect(version: Row[Any] | None, expected: str | None) -> None:
    if expected is not None and version is not None and version.checksum != expected:
        raise StepwellError(
            "draft_conflict",
            f"version {version.number} has changed since it was read; its checksum is now"
            f" {version.checksum}",
        )


def _store_draft(runtime: Runtime, tx: Transaction, definition: Row[Any], graph: Any) -> None:
    digest = checksum(graph)
    if draft := definitions.draft(tx, definition.id):
        definitions.change_version(tx, draft.id, graph=graph, checksum=digest)
    else:
        definitions.add_draft(tx, definition.id, graph, digest)
    _announce(runtime, tx, "definition.draft_saved", definition, checksum=digest)


def _announce(
    runtime: Runtime, tx: Transaction, name: str, definition: Row[Any], **data: Any
) -> None:
    lifecycle.announce(runtime, tx, name, definition.key, definition.owner, **data)
