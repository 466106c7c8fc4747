"""`wf.subjects` and `wf.owners`: the records that stepwell keeps itself."""

from collections.abc import Mapping
from typing import Any

from stepwell.workflows.db.database import Caller
from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.audit import By
from stepwell.workflows.engine.state import changes, pauses
from stepwell.workflows.language.arguments import identifier
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.store import owners
from stepwell.workflows.subjects.sources import KeptSource, Reader, Source, Subject, missing

from .tenancy import Scoped


class _Records(Scoped):
    def _put(
        self, source: Source | None, id: object, fields: Any, owner: object, session: Caller
    ) -> None:
        kept, record_id, owner_id = _kept(source), identifier(id, "id"), self._owner(owner)
        with self.runtime.transaction(session) as tx:
            changes.put(
                self.runtime, tx, kept, record_id, fields, owner_id, may_move=not self._tenant
            )

    def _load(self, tx: Transaction, source: Source | None, id: object) -> Subject:
        kept, record_id = _kept(source), identifier(id, "id")
        record = kept.load(Reader(self.runtime.database, tx), record_id)
        if record is None or self._tenant not in (None, record.owner):
            raise missing(kept.name, record_id)
        return record


class Subjects(_Records):
    def put(
        self,
        type: str,
        id: object,
        fields: Mapping[str, Any],
        owner: object = None,
        *,
        session: Caller = None,
    ) -> None:
        """Create the record or merge `fields` into it. Condition waits on it look again."""
        self._put(self.runtime.subjects.source(type), id, fields, owner, session)

    def get(self, type: str, id: object) -> dict[str, Any]:
        """The fields that were put, as their declared types. Raises `subject_missing`."""
        with self.runtime.transaction() as tx:
            return dict(self._load(tx, self.runtime.subjects.source(type), id).value)

    def delete(self, type: str, id: object, *, session: Caller = None) -> None:
        """Delete the record and cancel its active instances."""
        source = _kept(self.runtime.subjects.source(type))
        with self.runtime.transaction(session) as tx:
            changes.delete(self.runtime, tx, source, self._load(tx, source, id).id)


class Owners(_Records):
    def put(self, id: object, fields: Mapping[str, Any], *, session: Caller = None) -> None:
        """Create the record behind `owner.*`, or merge `fields` into it."""
        self._put(self.runtime.subjects.owners, id, fields, id, session)

    def pause(
        self, id: object, *, user: object = None, reason: str | None = None, session: Caller = None
    ) -> None:
        """Refuse the owner's starts and retries, hold its waits and skip its schedule slots."""
        by, owner = By.of(user, reason), self._own(id)
        with self.runtime.transaction(session) as tx:
            tx.atomic()
            owners.pause(tx, owner)
            by.record(tx, "owner.paused", owner)

    def resume(
        self, id: object, *, user: object = None, reason: str | None = None, session: Caller = None
    ) -> None:
        by, owner = By.of(user, reason), self._own(id)
        with self.runtime.transaction(session) as tx:
            pauses.resume(self.runtime, tx, owner)
            by.record(tx, "owner.resumed", owner)

    def is_paused(self, id: object) -> bool:
        with self.runtime.transaction() as tx:
            return owners.is_paused(tx, self._own(id))

    def _own(self, id: object) -> str:
        return self._owner(identifier(id, "the owner"))

    def get(self, id: object) -> dict[str, Any]:
        with self.runtime.transaction() as tx:
            return dict(self._load(tx, self.runtime.subjects.owners, id).value)


def _kept(source: Source | None) -> KeptSource:
    if source is None:
        raise StepwellError("records_not_kept", "declare the owners' fields with wf.owner first")
    if not isinstance(source, KeptSource):
        raise StepwellError(
            "records_not_kept", f'"{source.name}" has a model or an adapter; change it through that'
        )
    return source
