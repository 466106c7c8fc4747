"""`wf.definitions`. On `wf` itself, `owner=None` names the app-wide definitions."""

import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Row

from stepwell.workflows.definitions import editing
from stepwell.workflows.definitions.files import Source
from stepwell.workflows.definitions.sync import Checked, SyncResults, check, sync
from stepwell.workflows.definitions.views import Definition, Slot, Version
from stepwell.workflows.engine.starts import unknown_definition
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.names import check_definition_key
from stepwell.workflows.store import definitions
from stepwell.workflows.store.database import Caller
from stepwell.workflows.store.transaction import Transaction

from .instances import page_size
from .tenancy import Scoped


class Definitions(Scoped):
    def sync(
        self, source: Source, publish: bool = False, owner: object = None, *, session: Caller = None
    ) -> SyncResults:
        """Save a template dict, file or folder as drafts, and publish them if asked.

        A faulty template does not raise: its result is `invalid` or `failed`, with a report.
        """
        return sync(self.runtime, source, self._owner(owner), publish=publish, session=session)

    def check(self, source: Source, owner: object = None) -> builtins.list[Checked]:
        """Validate a template dict, file or folder as publishing would, and store nothing."""
        return check(self.runtime, source, self._owner(owner))

    def get(self, key: str, owner: object = None) -> Definition:
        with self.runtime.transaction() as tx:
            return Definition.of(self._find(tx, key, owner))

    def list(self, owner: object = None) -> builtins.list[Definition]:
        with self.runtime.transaction() as tx:
            return [Definition.of(row) for row in definitions.listed(tx, [self._owner(owner)])]

    def versions(self, key: str, owner: object = None) -> builtins.list[Version]:
        """Oldest first; the draft, if there is one, is last."""
        with self.runtime.transaction() as tx:
            rows = definitions.versions_of(tx, self._find(tx, key, owner).id)
        return [Version.of(row) for row in rows]

    def slots(self, key: str, owner: object = None, *, limit: int = 100) -> builtins.list[Slot]:
        """The schedule's past times, newest first, each started or skipped."""
        with self.runtime.transaction() as tx:
            rows = definitions.slots_of(tx, self._find(tx, key, owner).id, page_size(limit))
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
        about = {"name": name, "description": description, "subject_type": subject_type}
        with self.runtime.transaction(session) as tx:
            if not editing.create(self.runtime, tx, key, self._owner(owner), graph=graph, **about):
                raise StepwellError(
                    "definition_key_taken", f'there is a definition "{key}" already'
                )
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

    def discard_draft(self, key: str, owner: object = None, *, session: Caller = None) -> None:
        with self._locked(key, owner, session) as (tx, definition):
            editing.discard_draft(self.runtime, tx, definition)

    def publish(
        self,
        key: str,
        expected_checksum: str | None = None,
        owner: object = None,
        *,
        session: Caller = None,
    ) -> Version:
        """Make the draft the version that new instances run. Raises `invalid_graph`."""
        with self._locked(key, owner, session) as (tx, definition):
            editing.publish(self.runtime, tx, definition, expected_checksum)
            return self._latest(tx, definition)

    def retire(self, key: str, owner: object = None, *, session: Caller = None) -> None:
        """Refuse new starts. Live instances finish."""
        with self._locked(key, owner, session) as (tx, definition):
            editing.retire(self.runtime, tx, definition)

    def activate(self, key: str, owner: object = None, *, session: Caller = None) -> None:
        with self._locked(key, owner, session) as (tx, definition):
            editing.activate(self.runtime, tx, definition)

    @contextmanager
    def _locked(
        self, key: str, owner: object, session: Caller
    ) -> Iterator[tuple[Transaction, Row[Any]]]:
        with self.runtime.transaction(session) as tx:
            yield tx, editing.lock(tx, key, self._owner(owner))

    def _find(self, tx: Transaction, key: str, owner: object) -> Row[Any]:
        check_definition_key(key)
        for row in definitions.listed(tx, [self._owner(owner)], key):
            return row
        raise unknown_definition(tx, key, self._owner(owner))

    @staticmethod
    def _latest(tx: Transaction, definition: Row[Any]) -> Version:
        return Version.of(definitions.latest_version(tx, definition.id))
