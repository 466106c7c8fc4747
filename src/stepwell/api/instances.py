"""`wf.instances`."""

import time
from datetime import timedelta
from typing import Any, get_args

from stepwell.workflows.engine import operations
from stepwell.workflows.engine.arguments import identifier
from stepwell.workflows.engine.calls import instance_key
from stepwell.workflows.engine.views import InstanceStatus, InstanceView, view
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.store import history
from stepwell.workflows.store.database import Caller
from stepwell.workflows.store.transaction import Transaction

from .tenancy import Scoped

MAX_PAGE = 10_000


class Instances(Scoped):
    def get(self, instance_id: str) -> InstanceView:
        """Raises `unknown_instance`."""
        found = self._find(instance_id)
        found.steps  # noqa: B018 - fetched now, so that an async caller does not block on it later
        return found

    def count(self, **filters: Any) -> int:
        """Takes the filters of `list`."""
        equal = self._filters(**filters)
        with self.runtime.transaction() as tx:
            return history.count(tx, equal)

    def wait(self, instance_id: str, timeout: float | timedelta | None = None) -> InstanceView:
        """Block until the instance has ended. Raises `wait_timeout` after `timeout` seconds."""
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        began = time.monotonic()
        while (found := self._find(instance_id)).ended_at is None:
            waited = time.monotonic() - began
            if seconds is not None and waited >= seconds:
                raise StepwellError("wait_timeout", f"after {seconds:g} s, {_standing(found)}")
            time.sleep(min(max(waited / 10, 0.002), 0.25))
        return self.get(instance_id)

    def cancel(
        self,
        instance_id: str,
        reason: str | None = None,
        *,
        children: operations.Children = "awaited",
        session: Caller = None,
    ) -> None:
        """Cancel with the children that it waits for, or all. Raises `instance_not_cancellable`."""
        if children not in get_args(operations.Children):
            raise StepwellError("invalid_argument", 'children must be "awaited" or "all"')
        reason = None if reason is None else printable(str(reason))
        with self.runtime.transaction(session) as tx:
            operations.cancel(self.runtime, tx, self._visible(tx, instance_id), reason, children)

    def retry(self, instance_id: str, *, session: Caller = None) -> None:
        """Run the failed step again with a fresh budget. Raises `instance_not_retryable`."""
        with self.runtime.transaction(session) as tx:
            operations.retry(self.runtime, tx, self._visible(tx, instance_id))

    def list(
        self, *, limit: int = 100, before: str | None = None, **filters: Any
    ) -> list[InstanceView]:
        """Newest first, by `definition`, `status`, `subject`, `owner`, `key` or `parent`.

        For the next page, pass the last one's id as `before`.
        """
        equal = self._filters(**filters)
        start = None if before is None else instance_key(before)
        with self.runtime.transaction() as tx:
            rows = history.find(tx, equal, before=start, limit=page_size(limit))
        return [view(self.runtime, row) for row in rows]

    def _find(self, instance_id: str) -> InstanceView:
        equal = self._filters() | {"id": instance_key(instance_id)}
        with self.runtime.transaction() as tx:
            rows = history.find(tx, equal)
        if not rows:
            raise operations.not_found(equal["id"])
        return view(self.runtime, rows[0])

    def _visible(self, tx: Transaction, instance_id: str) -> str:
        return operations.find(tx, instance_key(instance_id), self._tenant).state.id

    def _filters(
        self,
        *,
        definition: str | None = None,
        status: str | None = None,
        subject: object = None,
        owner: object = None,
        key: object = None,
        parent: str | None = None,
    ) -> dict[str, str]:
        statuses = [each.value for each in InstanceStatus]
        if status is not None and status not in statuses:
            hint = did_you_mean(status, statuses) or f"; it is one of {', '.join(statuses)}"
            raise StepwellError("invalid_argument", f'there is no status "{status}"{hint}')
        given = {
            "definition": definition,
            "status": status and str(status),
            "owner": self._owner(owner) or None,
            "key": key,
            "parent_id": parent and instance_key(parent),
        }
        if subject is not None:
            given["subject_type"], given["subject_id"] = self.runtime.subjects.name(subject)
        return {name: identifier(value, name) for name, value in given.items() if value is not None}


def _standing(instance: InstanceView) -> str:
    errors = [step.error for step in instance.steps[-2:] if step.error]
    causes = [
        *(f"its last attempt failed with {e.message}" for e in errors),
        instance.stalled,
        instance.overdue,
    ]
    place = f"{instance.id} is still {instance.status} at {instance.node}"
    return "; ".join([place, *filter(None, causes)])


def page_size(limit: object) -> int:
    if type(limit) is not int or not 0 < limit <= MAX_PAGE:
        raise StepwellError(
            "invalid_argument", f"limit must be from 1 to {MAX_PAGE}, not {limit!r}"
        )
    return limit
