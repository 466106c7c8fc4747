"""Bringing definitions into line with template files."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..language.jsondata import checksum
from ..language.templates import Template
from ..language.validation import ChildDefinition, InvalidGraph, Report, check_structure
from ..store import definitions
from ..store.database import Caller
from ..store.transaction import Transaction
from . import editing, files
from .lookup import Validator

log = logging.getLogger("stepwell")

Status = Literal["created", "drafted", "published", "unchanged", "invalid", "failed"]


@dataclass(slots=True)
class Synced:
    key: str
    status: Status
    report: Report = field(default_factory=Report)
    file: Path | None = None
    overwrote_draft: bool = False


class SyncResults(list[Synced]):
    """One entry for each template. For a folder, `untracked` has the keys that have no file."""

    untracked: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Checked:
    key: str
    report: Report
    file: Path | None


def sync(
    runtime: Runtime, source: files.Source, owner: str, *, publish: bool, session: Caller
) -> SyncResults:
    """A faulty template stops no other. All drafts are saved before the first is published."""
    results, saved = SyncResults(), {}
    for loaded in _without_repeats(files.load(source, runtime.settings)):
        result = Synced(loaded.key, "invalid", file=loaded.file)
        results.append(result)
        if loaded.fault:
            result.report = files.report_of(loaded.fault)
            result.status = "failed" if loaded.template else "invalid"
        elif loaded.template:
            with runtime.transaction(session) as tx:
                _save(runtime, tx, loaded.template, owner, result, publish=publish)
            if publish and result.status in ("created", "drafted"):
                saved[loaded.key] = (loaded.template, result)
    for key in _children_first({key: template for key, (template, _) in saved.items()}):
        with runtime.transaction(session) as tx:
            _publish(runtime, tx, owner, *saved[key])
    for result in results:
        for issue in result.report.errors:
            log.warning("%s was not synced: %s", result.file or result.key, issue)
    if isinstance(source, str | Path) and Path(source).is_dir():
        with runtime.transaction(session) as tx:
            stored = {row.key for row in definitions.listed(tx, [owner])}
        results.untracked = tuple(sorted(stored - {result.key for result in results}))
    return results


def check(runtime: Runtime, source: files.Source, owner: str) -> list[Checked]:
    """What publishing these templates together would find. Nothing is written."""
    all_loaded = list(_without_repeats(files.load(source, runtime.settings)))
    together = {
        template.key: ChildDefinition(template.subject_type, None)
        for template in (loaded.template for loaded in all_loaded)
        if template
    }
    validator = Validator(runtime, owner, runtime.transaction, together)
    templates = {each.key: each.template for each in all_loaded if each.template and not each.fault}
    reports = {}
    for key in _children_first(templates):
        template = templates[key]
        reports[key] = validator.validate(template.graph, template.subject_type, key)
        if reports[key].valid:
            together[key] = ChildDefinition(template.subject_type, template.graph)
    return [
        Checked(
            each.key, files.report_of(each.fault) if each.fault else reports[each.key], each.file
        )
        for each in all_loaded
    ]


def _without_repeats(all_loaded: Iterator[files.Loaded]) -> Iterator[files.Loaded]:
    seen: dict[str, files.Loaded] = {}
    for loaded in all_loaded:
        first = seen.setdefault(loaded.key, loaded) if loaded.template else loaded
        if first is loaded:
            yield loaded
        else:
            fault = StepwellError(
                "definition_key_taken", f'{first.file} has the key "{loaded.key}" too'
            )
            yield files.Loaded(loaded.file, loaded.template, fault)


def _save(
    runtime: Runtime,
    tx: Transaction,
    template: Template,
    owner: str,
    result: Synced,
    *,
    publish: bool,
) -> None:
    key, graph, subject_type = template.key, template.graph, template.subject_type
    known_subject = subject_type is None or subject_type in runtime.subjects.types
    if not (known_subject and check_structure(graph, runtime.settings).valid):
        validator = Validator(runtime, owner, lambda: nullcontext(tx))
        result.report = validator.validate(graph, subject_type, key)
        return
    texts = {"name": template.name, "description": template.description}
    if editing.create(runtime, tx, key, owner, subject_type=subject_type, graph=graph, **texts):
        result.status = "created"
        return
    definition = editing.lock(tx, key, owner)
    if definition.subject_type != (subject_type or ""):
        result.status = "failed"
        was = definition.subject_type or "none"
        result.report.add(
            "subject_type_mismatch", f"the subject type of {key} is {was} for good; use a new key"
        )
        return
    if (definition.name, definition.description) != (template.name, template.description):
        definitions.change(tx, definition.id, **texts)
    digest = checksum(graph)
    current, draft = editing.current(tx, definition), definitions.draft(tx, definition.id)
    if current and current.checksum == digest:
        result.status = "unchanged"
    elif draft and draft.checksum == digest:
        result.status = "drafted" if publish else "unchanged"
    else:
        editing.save_draft(runtime, tx, definition, graph)
        result.status, result.overwrote_draft = "drafted", draft is not None


def _publish(
    runtime: Runtime, tx: Transaction, owner: str, template: Template, result: Synced
) -> None:
    definition, digest = editing.lock(tx, template.key, owner), checksum(template.graph)
    current = editing.current(tx, definition)
    if current and current.checksum == digest:  # another process synced the same file meanwhile
        result.status = "unchanged"
        return
    try:
        result.report, result.status = editing.publish(runtime, tx, definition, digest), "published"
    except InvalidGraph as error:
        result.report, result.status = error.report, "invalid"
    except StepwellError as error:
        if error.code not in ("draft_conflict", "nothing_to_publish"):
            raise
        result.report, result.status = files.report_of(error), "failed"


def _children_first(templates: dict[str, Template]) -> list[str]:
    """So that a parent is checked against the inputs of the child's new version."""
    ordered: dict[str, None] = {}
    entered: set[str] = set()
    stack = [(key, False) for key in reversed(templates)]
    while stack:
        key, children_done = stack.pop()
        if children_done:
            ordered[key] = None
        elif key in templates and key not in entered:
            entered.add(key)
            stack += [(key, True), *((child, False) for child in _started(templates[key].graph))]
    return list(ordered)


def _started(graph: Any) -> Iterator[str]:
    """The values of `definition` keys, in a graph that may be malformed."""
    stack = [(graph, 0)]
    while stack:
        value, depth = stack.pop()
        if isinstance(value, dict) and isinstance(value.get("definition"), str):
            yield value["definition"]
        if isinstance(value, dict | list) and depth < 6:  # as deep as an escalation's action
            stack += [
                (item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)
            ]
