"""`wf.instances`."""

import math
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any, SupportsFloat, Unpack

from stepwell.workflows.db import callers
from stepwell.workflows.engine.read.views import InstanceView, view
from stepwell.workflows.engine.runtime import CAUSE, Runtime
from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.engine.state import operations
from stepwell.workflows.language.arguments import whole_number
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown
from stepwell.workflows.store import definitions, history

from .arguments import page_size
from .filters import Filtering, Filters
from .repairs import BulkRepairs, Repairs
from .results import Results


class Instances(Repairs, Results, Filtering):
    def __init__(self, runtime: Runtime, tenant: str | None) -> None:
        super().__init__(runtime, tenant)
        self.bulk = BulkRepairs(runtime, tenant)

    def get(self, instance_id: str, *, steps: bool = True) -> InstanceView:
        """Raises `unknown_instance`. With `steps=False` its history is fetched only if read."""
        found = self._find(instance_id)
        if steps:
            found.steps  # noqa: B018 - now, so that an async caller does not block on it later
        return found

    def graph(self, instance_id: str) -> dict[str, Any]:
        """The graph of the version that it is on."""
        row = self._row(instance_id)
        if row.version is None:
            raise StepwellError("unknown_version", f"the version of {row.id} has been erased")
        with self.runtime.transaction() as tx:
            return dict(definitions.version(tx, row.origin.version_id).graph)

    def count(self, *, up_to: int | None = None, **filters: Unpack[Filters]) -> int:
        """Takes the filters of `list`. Counting stops at `up_to`, which bounds its time."""
        if up_to is not None:
            whole_number(up_to, "up_to")
        equal = self._equal(filters)
        with self.runtime.transaction() as tx:
            return history.count(tx, equal, up_to)

    def wait(self, instance_id: str, timeout: float | timedelta | None = None) -> InstanceView:
        """Block until the instance has ended. Raises `wait_timeout` after `timeout` seconds.

        Raises `open_transaction` at once while the caller has yet to commit a call to stepwell.
        """
        seconds = None if timeout is None else _seconds(timeout)
        self._refuse_in_transaction(instance_key(instance_id))
        began = time.monotonic()
        while (found := self._find(instance_id)).ended_at is None:
            waited = time.monotonic() - began
            if seconds is not None and waited >= seconds:
                raise StepwellError("wait_timeout", f"after {seconds:g} s, {_standing(found)}")
            time.sleep(min(max(waited / 10, 0.002), 0.25))
        return self.get(instance_id)

    def list(
        self, *, limit: int = 100, before: str | None = None, **filters: Unpack[Filters]
    ) -> list[InstanceView]:
        """Newest first. For the next page, pass the last one's id as `before`."""
        equal = self._equal(filters)
        start = None if before is None else instance_key(before)
        with self.runtime.transaction() as tx:
            rows = history.find(tx, equal, before=start, limit=page_size(limit))
        return [view(self.runtime, row) for row in rows]

    def _refuse_in_transaction(self, instance_id: str) -> None:
        runtime, cause = self.runtime, CAUSE.get()
        in_once = cause.runtime is runtime and cause.session is not None
        block = "once()" if in_once else runtime.database.open_block()
        passed = callers.has_open_session()
        if not (block or passed):
            return
        with runtime.transaction() as tx:
            found = history.find(tx, self._equal({}) | {"id": instance_id})
            if found and found[0].state.ended_at:
                return
            if not (passed or (found and callers.hides_progress(tx))):
                return
        place = "the transaction that you passed as session=" if passed else block
        raise StepwellError(
            "open_transaction",
            f"cannot wait for {instance_id} inside {place}: workers see nothing of an open"
            " transaction, and it cannot commit while this call waits; wait after the commit",
        )

    def _find(self, instance_id: str) -> InstanceView:
        return view(self.runtime, self._row(instance_id))

    def _row(self, instance_id: str) -> history.ListedInstance:
        equal = self._equal({}) | {"id": instance_key(instance_id)}
        with self.runtime.transaction() as tx:
            rows = history.find(tx, equal)
        if not rows:
            raise operations.not_found(equal["id"])
        return rows[0]


def _seconds(timeout: object) -> float:
    if isinstance(timeout, timedelta):
        return timeout.total_seconds()
    with suppress(OverflowError):
        if isinstance(timeout, SupportsFloat) and not math.isnan(timeout):
            return float(timeout)
    message = f"timeout must be seconds or a timedelta, not {shown(timeout)}"
    raise StepwellError("invalid_argument", message)


def _standing(instance: InstanceView) -> str:
    errors = [step.error for step in instance.steps[-2:] if step.error]
    causes = [
        *(f"its last attempt failed with {e.message}" for e in errors),
        instance.stalled,
        instance.overdue,
    ]
    place = f"{instance.id} is still {instance.status} at {instance.node}"
    return "; ".join([place, *filter(None, causes)])
