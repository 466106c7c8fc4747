"""`wf.audit`."""

from stepwell.workflows.engine.audit import AuditEntry
from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.language.arguments import identifier
from stepwell.workflows.store import audit

from .arguments import page_size
from .tenancy import Scoped


class Audit(Scoped):
    def list(
        self,
        *,
        instance: str | None = None,
        definition: str | None = None,
        action: str | None = None,
        user: object = None,
        owner: object = None,
        limit: int = 100,
        before: str | None = None,
    ) -> list[AuditEntry]:
        """What was done by hand, newest first. For the next page, pass the last id as `before`."""
        given = {
            "instance_id": instance and instance_key(instance),
            "definition": definition,
            "action": action,
            "user_id": user,
            "owner": self._owner(owner) or None,
        }
        equal = {key: identifier(value, key) for key, value in given.items() if value is not None}
        start = None if before is None else identifier(before, "before")
        with self.runtime.transaction() as tx:
            rows = audit.find(tx, equal, start, page_size(limit))
        return [
            AuditEntry(
                r.id,
                r.at,
                r.action,
                r.user_id,
                r.reason,
                r.owner or None,
                r.definition,
                r.instance_id,
                r.details,
            )
            for r in rows
        ]
