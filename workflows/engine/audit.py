"""Recording who did something by hand, and why."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from ..db.transaction import Transaction
from ..language.arguments import optional
from ..language.errors import StepwellError
from ..language.jsondata import printable, shown
from ..store import audit


@dataclass(frozen=True)
class AuditEntry:
    id: str
    at: datetime
    action: str
    user: str | None
    reason: str | None
    owner: str | None
    definition: str | None
    instance_id: str | None
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class By:
    user: str | None = None
    reason: str | None = None

    @classmethod
    def of(cls, user: object, reason: object) -> Self:
        """From a caller's raw arguments."""
        if reason is not None and not isinstance(reason, str):
            raise StepwellError("invalid_argument", f"reason must be text, not {shown(reason)}")
        return cls(optional(user, "user") or None, None if reason is None else printable(reason))

    def record(
        self,
        tx: Transaction,
        action: str,
        owner: str,
        definition: str | None = None,
        instance_id: str | None = None,
        **details: Any,
    ) -> None:
        """Call it in the transaction that makes the change. An action reads like "step.skipped"."""
        audit.add(
            tx,
            action=action,
            user_id=self.user,
            reason=self.reason,
            owner=owner,
            definition=definition,
            instance_id=instance_id,
            details=details,
        )
