"""Drafts, publishing and retiring. Each change holds the definition's row lock."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.background import lifecycle
from ...engine.runtime import Runtime
from ...engine.start.starts import unknown_definition
from ...language.credentials import literals_in
from ...language.errors import StepwellError
from ...language.graph import blank_graph, compile_graph
from ...language.jsondata import HIDDEN, checksum, encode, plain, shown
from ...language.names import check_definition_key
from ...language.schedule import schedule_of
from ...language.templates import long_texts
from ...language.validation import InvalidGraph, Report, check_structure
from ...store import definitions
from ...store.definitions import DefinitionRow, ListedDefinition, VersionRow
from ...store.keys import new_id
from . import review
from .lookup import Validator
from .review import Flag

log = logging.getLogger("stepwell")


def lock(tx: Transaction, key: str, owner: str) -> DefinitionRow:
    check_definition_key(key)
    definition = definitions.lock(tx, key, owner)
    if definition is None or definition.deleted_at:
        raise unknown_definition(tx, key, owner)
    return definition


def find(tx: Transaction, key: str, owner: str) -> ListedDefinition:
    check_definition_key(key)
    for row in definitions.listed(tx, [owner], key):
        return row
    raise unknown_definition(tx, key, owner)


def key_taken(tx: Transaction, key: str, owner: str) -> StepwellError:
    if definitions.get(tx, key, owner):
        return StepwellError("definition_key_taken", f'there is a definition "{key}" already')
    return StepwellError(
        "definition_key_taken", f'a deleted definition keeps the key "{key}"; restore it'
    )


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
    flags: Sequence[Flag] = (),
) -> bool:
    """False if the key is taken."""
    check_definition_key(key)
    texts = {"name": key if name is None else name, "description": description}
    for what, text in texts.items():
        if text is not None and not isinstance(plain(text, what, "invalid_argument"), str):
            raise StepwellError("invalid_argument", f"{what} must be text")
    for fault in long_texts(texts).values():
        raise StepwellError("invalid_argument", fault)
    if subject_type is not None:
        runtime.subjects.source(subject_type)
    graph = blank_graph() if graph is None else graph
    _check_structure(runtime, graph)
    if not definitions.create(tx, key=key, owner=owner, subject_type=subject_type or "", **texts):
        return False
    _store_draft(runtime, tx, lock(tx, key, owner), graph, flags)
    return True


def save_draft(
    runtime: Runtime,
    tx: Transaction,
    definition: DefinitionRow,
    graph: Any,
    expected: str | None = None,
) -> None:
    _check_structure(runtime, graph)
    draft = definitions.draft(tx, definition.id)
    edited = draft or current(tx, definition)
    expect(edited, expected)
    if fault := hidden_value_in(graph, edited):
        raise StepwellError("hidden_value", fault)
    _store_draft(runtime, tx, definition, graph, review.still_open(draft, graph))


def discard_draft(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, expected: str | None
) -> None:
    draft = definitions.draft(tx, definition.id)
    expect(draft, expected)
    if definition.version_id is None:
        _store_draft(runtime, tx, definition, blank_graph(), ())
    elif draft:
        definitions.delete_version(tx, draft.id)


def resolve_flags(
    tx: Transaction, definition: DefinitionRow, node: str | None, path: str | None, by: By
) -> list[Flag]:
    """Gives those that are still open."""
    draft = definitions.draft(tx, definition.id)
    flags = review.flags_of(draft)
    chosen = [flag for flag in flags if node in (None, flag.node) and path in (None, flag.path)]
    if draft is None or not chosen:
        known = ", ".join(f"{flag.node} {flag.path}" for flag in flags[:10]) or "none"
        raise StepwellError("unknown_flag", f"{definition.key} has no such flag; open: {known}")
    left = [flag for flag in flags if flag not in chosen]
    definitions.change_version(tx, draft.id, review_flags=review.as_json(left) or None)
    record(tx, by, "flags_resolved", definition, flags=review.as_json(chosen))
    return left


def publish(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, expected: str | None, by: By
) -> Report:
    draft = definitions.draft(tx, definition.id)
    if draft is None:
        raise StepwellError("nothing_to_publish", f"{definition.key} has no draft")
    expect(draft, expected)
    report = _check(runtime, tx, definition, draft)
    for issue in report.warnings:
        if issue.code == "literal_credential":
            log.warning("%s, version %d: %s", definition.key, draft.number, issue)
    _promote(runtime, tx, definition, draft)
    record(tx, by, "published", definition, version=draft.number, checksum=draft.checksum)
    return report


def rollback(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, number: int | None, by: By
) -> int:
    """Publish an earlier graph again, and give its new number. A draft stays, under the next."""
    now = current(tx, definition)
    if now is None or (number is None and now.number == 1):
        raise StepwellError("nothing_to_roll_back", f"{definition.key} has no earlier version")
    old = version(tx, definition, now.number - 1 if number is None else number)
    if old.status != "superseded":
        message = f"version {old.number} of {definition.key} is {old.status}; name an earlier one"
        raise StepwellError("nothing_to_roll_back", message)
    _check(runtime, tx, definition, old)
    number = now.number + 1
    draft = definitions.draft(tx, definition.id)
    if draft:
        definitions.delete_version(tx, draft.id)
    definitions.add_draft(tx, definition.id, graph=old.graph, checksum=old.checksum)
    _promote(runtime, tx, definition, version(tx, definition, "draft"))
    if draft:
        kept = {"graph": draft.graph, "checksum": draft.checksum}
        definitions.add_draft(tx, definition.id, **kept, review_flags=draft.review_flags)
    record(tx, by, "rolled_back", definition, version=number, to=old.number)
    return number


def retire(runtime: Runtime, tx: Transaction, definition: DefinitionRow, by: By) -> None:
    if definition.status != "retired":
        stop(tx, definition, status="retired")
        _announce(runtime, tx, "definition.retired", definition)
        record(tx, by, "retired", definition)


def activate(runtime: Runtime, tx: Transaction, definition: DefinitionRow, by: By) -> None:
    start(runtime, tx, definition)
    if definition.status != "active":
        record(tx, by, "activated", definition)


def start(runtime: Runtime, tx: Transaction, definition: DefinitionRow) -> None:
    """Let the published version take starts again."""
    published = current(tx, definition)
    if published is None:
        raise StepwellError("nothing_to_activate", f"{definition.key} has never been published")
    _check(runtime, tx, definition, published)  # what it names may have gone, or been taken, since
    _make_active(runtime, tx, definition, published)


def stop(tx: Transaction, definition: DefinitionRow, **values: Any) -> None:
    definitions.change(tx, definition.id, trigger_event=None, next_slot_at=None, **values)


def record(tx: Transaction, by: By, action: str, definition: DefinitionRow, **details: Any) -> None:
    by.record(tx, f"definition.{action}", definition.owner, definition.key, **details)


def version(tx: Transaction, definition: DefinitionRow, which: object) -> VersionRow:
    """By its number, or "draft". None is the published one, or else the draft."""
    if which is None:
        found = current(tx, definition) or definitions.draft(tx, definition.id)
    elif which == "draft":
        found = definitions.draft(tx, definition.id)
    elif type(which) is int:
        found = definitions.numbered(tx, definition.id, which) if 0 < which < 2**31 else None
    else:
        message = f'a version is a number or "draft", not {shown(which)}'
        raise StepwellError("invalid_argument", message)
    if found is None:
        last = definitions.latest_version(tx, definition.id).number
        wanted = "draft" if which == "draft" else f"version {shown(which)}"
        message = f"{definition.key} has no {wanted}; its latest version is {last}"
        raise StepwellError("unknown_version", message)
    return found


def current(tx: Transaction, definition: DefinitionRow) -> VersionRow | None:
    return definitions.version(tx, definition.version_id) if definition.version_id else None


def _promote(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, draft: VersionRow
) -> None:
    if definition.version_id:
        definitions.change_version(tx, definition.version_id, status="superseded")
    # A new id, since a process may have compiled this one in a transaction that was rolled back.
    version_id = new_id()
    definitions.change_version(
        tx, draft.id, id=version_id, status="published", published_at=tx.now()
    )
    _make_active(runtime, tx, definition, definitions.version(tx, version_id))
    _announce(runtime, tx, "definition.published", definition, version=draft.number)


def _make_active(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, version: VersionRow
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


def _check(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, version: VersionRow
) -> Report:
    validator = Validator(runtime, definition.owner, lambda: nullcontext(tx))
    report = validator.validate(version.graph, definition.subject_type or None, definition.key)
    review.report_open(review.flags_of(version), report)
    if not report.valid:
        raise InvalidGraph(report)
    return report


def _check_structure(runtime: Runtime, graph: Any) -> None:
    report = check_structure(graph, runtime.settings)
    if not report.valid:
        raise InvalidGraph(report)


def hidden_value_in(graph: Any, stored: VersionRow | None) -> str | None:
    """Why `graph` may not replace `stored`. Markers are counted, as an edit may have moved one."""
    marker = HIDDEN.encode()
    markers = encode(graph).count(marker)
    if not (stored and markers and markers > encode(stored.graph).count(marker)):
        return None
    if not any(literals_in(stored.graph)):
        return None
    return (
        f"the graph has {HIDDEN} where version {stored.number} has a value, as in a copy for"
        " someone who may not edit it; start from the stored graph, or write the value"
    )


def expect(version: VersionRow | None, expected: str | None) -> None:
    if expected is not None and version is not None and version.checksum != expected:
        raise StepwellError(
            "draft_conflict",
            f"version {version.number} has changed since it was read; its checksum is now"
            f" {version.checksum}",
        )


def _store_draft(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, graph: Any, flags: Sequence[Flag]
) -> None:
    digest = checksum(graph)
    values = {"graph": graph, "checksum": digest, "review_flags": review.as_json(flags) or None}
    if draft := definitions.draft(tx, definition.id):
        definitions.change_version(tx, draft.id, **values)
    else:
        definitions.add_draft(tx, definition.id, **values)
    _announce(runtime, tx, "definition.draft_saved", definition, checksum=digest)


def _announce(
    runtime: Runtime, tx: Transaction, name: str, definition: DefinitionRow, **data: Any
) -> None:
    lifecycle.announce(runtime, tx, name, definition.key, definition.owner, **data)
