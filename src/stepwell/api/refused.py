"""`wf.refused` and `wf.outbox`: work that is kept because it could not be done."""

from collections.abc import Sequence
from datetime import datetime

from stepwell.tasks import public_tasks
from stepwell.workflows.engine.read.undone import FailingDelivery, Refusal
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.start.emits import Emitted
from stepwell.workflows.engine.start.starts import Started
from stepwell.workflows.language.arguments import identifier, instant, whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown
from stepwell.workflows.store import outbox, refusals

from .arguments import page_size
from .tenancy import Scoped


class Refused(Scoped):
    def resend(self, refusal_id: str) -> Started | Emitted:
        """Carry the message out now. If it is refused again, that raises and it stays."""
        row = self._find(refusal_id)
        try:
            with self.runtime.transaction() as tx:
                tx.atomic()
                result: Started | Emitted = public_tasks.carry_out(
                    self.runtime, tx, row.task, row.task_id, row.body
                )
                refusals.remove(tx, row.id)
        except StepwellError as error:
            public_tasks.keep_refusal(self.runtime, row.task, row.task_id, row.body, error)
            raise
        return result

    def discard(self, refusal_id: str) -> None:
        row = self._find(refusal_id)
        with self.runtime.transaction() as tx:
            refusals.remove(tx, row.id)

    def _find(self, refusal_id: str) -> refusals.RefusalRow:
        with self.runtime.transaction() as tx:
            for row in refusals.find(tx, self._tenant, refusal_id=identifier(refusal_id, "id")):
                return row
        raise StepwellError("unknown_refusal", f'there is no refused message "{refusal_id}"')

    def list(
        self, *, limit: int = 100, before: tuple[datetime, str] | None = None
    ) -> list[Refusal]:
        """Newest first. For the next page, pass the last one's `(refused_at, id)` as `before`."""
        if before and not (isinstance(before, Sequence) and len(before) == 2):
            message = f"before must be a pair of refused_at and id, not {shown(before)}"
            raise StepwellError("invalid_argument", message)
        last = before and (instant(before[0], "before"), identifier(before[1], "before"))
        with self.runtime.transaction() as tx:
            rows = refusals.find(tx, self._tenant, before=last, limit=page_size(limit))
        return [
            Refusal(r.id, r.task, r.task_id, r.body, r.code, r.message, r.refused_at) for r in rows
        ]


class Outbox:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def failing(self, *, limit: int = 100, after: int | None = None) -> list[FailingDelivery]:
        """Listeners, cancel hooks and schedule slots that raised and will be tried again."""
        last = 0 if after is None else whole_number(after, "after", 2**63 - 1)
        with self._runtime.transaction() as tx:
            rows = outbox.failing(tx, page_size(limit), last)
        return [
            FailingDelivery(r.kind, r.payload, r.attempts, r.error, r.due_at, r.id) for r in rows
        ]
