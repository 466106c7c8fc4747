"""Bringing definitions into line with template files."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ...db.database import Caller
from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import checksum
from ...language.templates import Template, child_starters
from ...language.validation import ChildDefinition, InvalidGraph, Report
from ...store import definitions
from ...store.definitions import DefinitionRow
from . import editing, files, review
from .diff import same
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

    @property
    def origin(self) -> str:
        """What a message calls it. A faulty envelope may have neither a file nor a key."""
        return str(self.file or self.key or "the template")


class SyncResults(list[Synced]):
    """One entry for each template. For a folder, `untracked` has the keys that have no file."""

    untracked: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Checked:
    key: str
    report: Report
    file: Path | None


def sync(
    runtime: Runtime,
    source: files.Source,
    owner: str,
    *,
    publish: bool,
    dry: bool,
    by: By,
    session: Caller,
    expected: str | None,
) -> SyncResults:
    """A faulty template stops no other. All drafts are saved before the first is published."""
    target = (_Rehearsal if dry else _Target)(runtime, owner, publish, by, session, expected)
    all_loaded = list(_without_repeats(files.load(source, runtime.settings)))
    if expected is not None and len(all_loaded) > 1:
        raise StepwellError("invalid_argument", "expected_checksum goes with a single template")
    results, saved = SyncResults(), {}
    for loaded in all_loaded:
        result = Synced(loaded.key, "invalid", file=loaded.file)
        results.append(result)
        if loaded.fault:
            result.report = files.report_of(loaded.fault)
            result.status = "failed" if loaded.template else "invalid"
        elif loaded.template:
            result.report = loaded.draft_report(target.validator())
            if result.report.valid:
                target.save(loaded.template, result)
            if publish and result.status in ("created", "drafted"):
                saved[loaded.key] = (loaded.template, result)
    for key in _children_first({key: template for key, (template, _) in saved.items()}):
        target.publish(*saved[key])
    for loaded, result in zip(all_loaded, results, strict=True):
        result.report = loaded.located(result.report)
        for issue in () if dry else result.report.errors:
            log.warning("%s was not synced: %s", issue.place_in(result.origin), issue)
    if isinstance(source, str | PathLike) and Path(source).is_dir():
        with runtime.transaction(session) as tx:
            stored = {row.key for row in definitions.listed(tx, [owner])}
        results.untracked = tuple(sorted(stored - {result.key for result in results}))
    return results


def check(
    runtime: Runtime, source: files.Source, owner: str, *, portable: bool = False
) -> list[Checked]:
    """What publishing these templates together would find. Nothing is written."""
    all_loaded = list(_without_repeats(files.load(source, runtime.settings)))
    together = {
        template.key: ChildDefinition(template.subject_type, None)
        for template in (loaded.template for loaded in all_loaded)
        if template
    }
    validator = Validator(runtime, owner, runtime.transaction, together, portable)
    templates = {each.key: each.template for each in all_loaded if each.template and not each.fault}
    reports = {}
    for key in _children_first(templates):
        template = templates[key]
        reports[key] = validator.validate(template.graph, template.subject_type, key)
        if reports[key].valid:
            together[key] = ChildDefinition(template.subject_type, template.graph)
    return [
        Checked(
            each.key,
            each.located(files.report_of(each.fault) if each.fault else reports[each.key]),
            each.file,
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
            yield replace(loaded, fault=fault)


@dataclass
class _Target:
    """The owner's definitions, which a sync writes to."""

    runtime: Runtime
    owner: str
    publishing: bool
    by: By
    session: Caller
    expected: str | None  # the checksum of the version that a new draft may replace
    unsaved: dict[str, ChildDefinition] = field(default_factory=dict)

    def validator(self) -> Validator:
        opener = partial(self.runtime.transaction, self.session)
        return Validator(self.runtime, self.owner, opener, self.unsaved)

    def save(self, template: Template, result: Synced) -> None:
        runtime, key, graph = self.runtime, template.key, template.graph
        texts = {"name": template.name, "description": template.description}
        about: dict[str, Any] = {"subject_type": template.subject_type, **texts}
        with runtime.transaction(self.session) as tx:
            if editing.create(runtime, tx, key, self.owner, graph=graph, **about):
                result.status = "created"
                return
            definition = definitions.lock(tx, key, self.owner)
            assert definition
            if self.judge(tx, definition, template, result):
                editing.save_draft(runtime, tx, definition, graph)
            renamed = (definition.name, definition.description) != tuple(texts.values())
            if renamed and result.status != "failed":
                definitions.change(tx, definition.id, **texts)

    def judge(
        self, tx: Transaction, definition: DefinitionRow, template: Template, result: Synced
    ) -> bool:
        """Set the status for a key that is taken, and tell whether the graph is a new draft."""
        key, graph = template.key, template.graph
        current, draft = editing.current(tx, definition), definitions.draft(tx, definition.id)
        result.status = "failed"
        if definition.deleted_at:
            message = f"{key} is deleted; restore it, or remove its template"
            result.report.add("definition_deleted", message)
        elif definition.subject_type != (template.subject_type or ""):
            was = definition.subject_type or "none"
            message = f"the subject type of {key} is {was} for good; use a new key"
            result.report.add("subject_type_mismatch", message)
        elif current and same(current.graph, graph):
            result.status = "unchanged"
        elif draft and same(draft.graph, graph):
            result.status = "drafted" if self.publishing else "unchanged"
        elif fault := editing.hidden_value_in(graph, draft or current):
            result.report.add("hidden_value", fault)
        else:
            editing.expect(draft or current, self.expected)
            result.status, result.overwrote_draft = "drafted", draft is not None
            return True
        return False

    def publish(self, template: Template, result: Synced) -> None:
        digest = checksum(template.graph)
        with self.runtime.transaction(self.session) as tx:
            try:
                definition = editing.lock(tx, template.key, self.owner)
                current = editing.current(tx, definition)
                if current and same(current.graph, template.graph):  # another process was first
                    result.status = "unchanged"
                    return
                result.report = editing.publish(self.runtime, tx, definition, digest, self.by)
                result.status = "published"
            except InvalidGraph as error:
                result.report, result.status = error.report, "invalid"
            except StepwellError as error:
                if error.code not in ("draft_conflict", "nothing_to_publish", "unknown_definition"):
                    raise
                result.report, result.status = files.report_of(error), "failed"


class _Rehearsal(_Target):
    """Only reads, and keeps in `unsaved` what a sync would have written by now."""

    def save(self, template: Template, result: Synced) -> None:
        with self.runtime.transaction(self.session) as tx:
            if definition := definitions.holder(tx, template.key, self.owner):
                self.judge(tx, definition, template, result)
            else:
                result.status = "created"
                self.unsaved[template.key] = ChildDefinition(template.subject_type, None)

    def publish(self, template: Template, result: Synced) -> None:
        key, graph = template.key, template.graph
        result.report = self.validator().validate(graph, template.subject_type, key)
        with self.runtime.transaction(self.session) as tx:
            definition = definitions.get(tx, key, self.owner)
            draft = definitions.draft(tx, definition.id) if definition else None
        review.report_open(review.still_open(draft, graph), result.report)
        result.status = "published" if result.report.valid else "invalid"
        if result.report.valid:
            self.unsaved[key] = ChildDefinition(template.subject_type, graph)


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
            children = (each["definition"] for *_, each in child_starters(templates[key].graph))
            stack += [(key, True), *((child, False) for child in children)]
    return list(ordered)
