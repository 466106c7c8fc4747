"""`wf.definitions`. On `wf` itself, `owner=None` names the app-wide definitions."""

import builtins
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from os import PathLike
from typing import Any

from stepwell.workflows.authoring.definitions import (
    copying,
    deleting,
    editing,
    files,
    inspecting,
    review,
    sharing,
)
from stepwell.workflows.authoring.definitions.diff import Diff
from stepwell.workflows.authoring.definitions.files import Source
from stepwell.workflows.authoring.definitions.inspecting import Overlay, Side
from stepwell.workflows.authoring.definitions.review import Flag
from stepwell.workflows.authoring.definitions.sharing import SharedDefinition
from stepwell.workflows.authoring.definitions.sync import Checked, SyncResults, check, sync
from stepwell.workflows.authoring.definitions.views import Definition, Imported, Slot, Version
from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.audit import By
from stepwell.workflows.language.arguments import instant, whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.repair import definitions as pausing
from stepwell.workflows.store import definitions, slots
from stepwell.workflows.store.definitions import DefinitionRow, ListedDefinition

from .arguments import page_size
from .tenancy import Scoped


class Definitions(Scoped):
    """Where a call takes `user` and `reason`, they go into the audit log."""

    def sync(
        self,
        source: Source,
        publish: bool = False,
        owner: object = None,
        *,
        dry: bool = False,
        expected_checksum: str | None = None,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> SyncResults:
        """Save a template dict, file or folder as drafts, and publish them if asked.

        A faulty template does not raise: its result is `invalid` or `failed`, with a report.
        `dry` gives the same results and writes nothing. `expected_checksum` is as in `save_draft`.
        """
        by, whose = By.of(user, reason), self._owner(owner)
        return sync(
            self.runtime,
            source,
            whose,
            publish=publish,
            dry=dry,
            by=by,
            session=session,
            expected=expected_checksum,
        )

    def check(
        self, source: Source, owner: object = None, *, portable: bool = False
    ) -> builtins.list[Checked]:
        """Validate a template dict, file or folder as publishing would, and store nothing."""
        return check(self.runtime, source, self._owner(owner), portable=portable)

    def get(self, key: str, owner: object = None) -> Definition:
        with self.runtime.transaction() as tx:
            return Definition.of(self._find(tx, key, owner))

    def list(self, owner: object = None, *, deleted: bool = False) -> builtins.list[Definition]:
        """`deleted` gives the deleted ones instead."""
        with self.runtime.transaction() as tx:
            rows = definitions.listed(tx, [self._owner(owner)], deleted=deleted)
        return [Definition.of(row) for row in rows]

    def list_shared(self, owner: object = None) -> builtins.list[Definition]:
        """The published app-wide definitions that the owner has not replaced with its own."""
        with self.runtime.transaction() as tx:
            return sharing.listed(tx, self._owner(owner))

    def get_shared(self, key: str, owner: object = None) -> SharedDefinition:
        """One of those, with its published version and where the owner's instances of it are."""
        with self.runtime.transaction() as tx:
            return sharing.get(tx, key, self._owner(owner))

    def version(self, key: str, version: int | str | None = None, owner: object = None) -> Version:
        """By its number, or "draft". By default the published one, or else the draft."""
        with self.runtime.transaction() as tx:
            return Version.of(editing.version(tx, self._find(tx, key, owner), version))

    def versions(
        self, key: str, owner: object = None, *, limit: int | None = None, before: int | None = None
    ) -> builtins.list[Version]:
        """Oldest first; a draft is last. `limit` keeps the latest below the number `before`."""
        most = None if limit is None else page_size(limit)
        below = None if before is None else whole_number(before, "before")
        with self.runtime.transaction() as tx:
            rows = definitions.versions_of(tx, self._find(tx, key, owner).id, most, below)
        return [Version.of(row) for row in rows]

    def slots(
        self, key: str, owner: object = None, *, limit: int = 100, before: datetime | None = None
    ) -> builtins.list[Slot]:
        """The schedule's past times, newest first, each started or skipped."""
        most, until = page_size(limit), None if before is None else instant(before, "before")
        with self.runtime.transaction() as tx:
            rows = slots.latest(tx, self._find(tx, key, owner).id, most, until)
        return [Slot(row.at, row.status, row.through) for row in rows]

    def create(
        self,
        key: str,
        name: str | None = None,
        *,
        subject_type: str | None = None,
        description: str | None = None,
        graph: Any = None,
        owner: object = None,
        session: Caller = None,
    ) -> Definition:
        """A new definition, whose draft is `graph` or else a manual trigger and an end."""
        about: dict[str, Any] = {
            "name": name,
            "description": description,
            "subject_type": subject_type,
        }
        with self.runtime.transaction(session) as tx:
            if not editing.create(self.runtime, tx, key, self._owner(owner), graph=graph, **about):
                raise editing.key_taken(tx, key, self._owner(owner))
            return Definition.of(self._find(tx, key, owner))

    def save_draft(
        self,
        key: str,
        graph: Any,
        expected_checksum: str | None = None,
        owner: object = None,
        *,
        session: Caller = None,
    ) -> Version:
        """Checks only the structure. Raises `draft_conflict` if `expected_checksum` is stale."""
        with self._locked(key, owner, session) as (tx, definition):
            editing.save_draft(self.runtime, tx, definition, graph, expected_checksum)
            return self._latest(tx, definition)

    def discard_draft(
        self,
        key: str,
        owner: object = None,
        *,
        expected_checksum: str | None = None,
        session: Caller = None,
    ) -> None:
        with self._locked(key, owner, session) as (tx, definition):
            editing.discard_draft(self.runtime, tx, definition, expected_checksum)

    def publish(
        self,
        key: str,
        expected_checksum: str | None = None,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> Version:
        """Make the draft the version that new instances run. Raises `invalid_graph`."""
        with self._locked(key, owner, session) as (tx, definition):
            editing.publish(self.runtime, tx, definition, expected_checksum, By.of(user, reason))
            return self._latest(tx, definition)

    def rollback(
        self,
        key: str,
        version: int | None = None,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> Version:
        """Publish an earlier graph as a new version; by default that before the published one."""
        with self._locked(key, owner, session) as (tx, definition):
            number = editing.rollback(self.runtime, tx, definition, version, By.of(user, reason))
            return Version.of(editing.version(tx, definition, number))

    def retire(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> None:
        """Refuse new starts. Live instances finish."""
        with self._locked(key, owner, session) as (tx, definition):
            editing.retire(self.runtime, tx, definition, By.of(user, reason))

    def activate(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> None:
        with self._locked(key, owner, session) as (tx, definition):
            editing.activate(self.runtime, tx, definition, By.of(user, reason))

    def pause(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Hold all its instances. Starts are still accepted, and wait at the trigger."""
        with self._locked(key, owner, session) as (tx, definition):
            pausing.pause(tx, definition, By.of(user, reason))

    def resume(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Instances that were paused one by one stay so."""
        with self._locked(key, owner, session) as (tx, definition):
            pausing.resume(self.runtime, tx, definition, By.of(user, reason))

    def delete(
        self,
        key: str,
        owner: object = None,
        *,
        force: bool = False,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> None:
        """Hide it and refuse new starts. Live instances finish, and the key stays taken.

        Without `force`, raises `definition_in_use` if another definition would still start it.
        """
        with self._locked(key, owner, session) as (tx, definition):
            deleting.delete(tx, definition, By.of(user, reason), force=force)

    def restore(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> Definition:
        """Undo `delete`. One whose published graph is no longer valid comes back retired."""
        with self.runtime.transaction(session) as tx:
            deleting.restore(self.runtime, tx, key, self._owner(owner), By.of(user, reason))
            return Definition.of(self._find(tx, key, owner))

    def fork(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> Definition:
        """Give the owner a draft of the app-wide definition. Once published, it replaces that."""
        with self.runtime.transaction(session) as tx:
            by = By.of(user, reason)
            return Definition.of(copying.fork(self.runtime, tx, key, self._owner(owner), by))

    def export(
        self, key: str, version: int | str | None = None, owner: object = None
    ) -> dict[str, Any]:
        """A version as a template: a number, "draft", or by default the published one."""
        with self.runtime.transaction() as tx:
            return copying.export(self.runtime, tx, self._find(tx, key, owner), version)

    def import_(
        self,
        template: Mapping[str, Any] | PathLike[str],
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> Imported:
        """A new definition from a template dict or `Path`, under the first free key like its own.

        Its nodes get new ids. Values of another owner's are cleared, and flagged for review.
        """
        if isinstance(template, str):  # an uploaded JSON string must not name a file to read
            raise StepwellError("invalid_template", "give a dict, or a file as a Path, not text")
        loaded, by = files.load_one(template, self.runtime.settings), By.of(user, reason)
        with self.runtime.transaction(session) as tx:
            return copying.import_(self.runtime, tx, loaded, self._owner(owner), by)

    def flags(self, key: str, owner: object = None) -> builtins.list[Flag]:
        """The draft's open review flags, each of which blocks publishing."""
        with self.runtime.transaction() as tx:
            return review.flags_of(definitions.draft(tx, self._find(tx, key, owner).id))

    def resolve(
        self,
        key: str,
        node: str | None = None,
        path: str | None = None,
        owner: object = None,
        *,
        user: object = None,
        reason: object = None,
        session: Caller = None,
    ) -> builtins.list[Flag]:
        """Close all flags, or those of a node or a path, as they stand. Gives the rest."""
        with self._locked(key, owner, session) as (tx, definition):
            return editing.resolve_flags(tx, definition, node, path, By.of(user, reason))

    def diff(self, key: str, before: Side = None, after: Side = None, owner: object = None) -> Diff:
        """Each side is a version's number, "draft", a template dict or the `Path` of one.

        `after` is by default the latest version, and `before` the one that it would follow.
        """
        with self.runtime.transaction() as tx:
            return inspecting.diff(self.runtime, tx, self._find(tx, key, owner), before, after)

    def overlay(self, key: str, version: int | None = None, owner: object = None) -> Overlay:
        """How many of a version's instances are running, waiting or failed at each node."""
        with self.runtime.transaction() as tx:
            return inspecting.overlay(tx, self._find(tx, key, owner), version)

    @contextmanager
    def _locked(
        self, key: str, owner: object, session: Caller
    ) -> Iterator[tuple[Transaction, DefinitionRow]]:
        with self.runtime.transaction(session) as tx:
            yield tx, editing.lock(tx, key, self._owner(owner))

    def _find(self, tx: Transaction, key: str, owner: object) -> ListedDefinition:
        return editing.find(tx, key, self._owner(owner))

    @staticmethod
    def _latest(tx: Transaction, definition: DefinitionRow) -> Version:
        return Version.of(definitions.latest_version(tx, definition.id))
