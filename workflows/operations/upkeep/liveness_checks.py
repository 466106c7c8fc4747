"""Whether each active instance of a page has something that will make it go on."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property

from ...db.transaction import Transaction
from ...store import outbox
from ...store.rows import Waiting
from .queries import integrity
from .queries.integrity import CheckedInstance, EventName

_SOON = timedelta(minutes=1)  # far more than a worker's reading of the database's clock is off


class LivenessCheck:
    """`tx` is frozen, so a wake-up under way shows as an event, a due time or a delivery."""

    def __init__(
        self,
        tx: Transaction,
        rows: Sequence[CheckedInstance],
        subscriptions: Mapping[str, Sequence[EventName]],
    ) -> None:
        self._tx, self._subscriptions, self._soon = tx, subscriptions, tx.now() + _SOON
        self._active = [row for row in rows if not row.ended_at]
        self._asleep = [row for row in self._active if not self._is_claimed_or_due(row)]

    def stranded(self) -> Iterator[tuple[str, str]]:
        """Each instance's id, with what it lacks."""
        for row in self._active:
            if row.token and (row.worker_id is None or row.deadline is None):
                yield row.id, f"its claim on {row.node} has no worker or deadline to run out"
        for row in self._asleep:
            if (why := self._lack(row)) and not integrity.about_to_be_woken(self._tx, row.id):
                yield row.id, why

    def _is_claimed_or_due(self, row: CheckedInstance) -> bool:
        """Claimed, about to be, or in a backoff, after which it looks at its wait again."""
        if row.token or (row.expires_at and row.expires_at <= self._soon):
            return True
        if row.due_at is None:
            return False
        return bool(row.due_at <= self._soon or row.status == "running" or row.stalled_since)

    def _lack(self, row: CheckedInstance) -> str | None:
        if row.stalled_since:
            held = row.paused or row.owner in self._paused_owners or self._is_resuming
            return None if held else f"it sleeps at {row.node} for a pause that is over"
        if row.permits and row.permits.held_by and row.due_at is None:
            return None if row.id in self._queued else "it queues at a limit that nothing will free"
        wait = row.wait
        if wait is None or not (wait.subscription or row.due_at):
            return f"it is at {row.node} with no worker, timer or wait"
        subscribed = {each.name for each in self._subscriptions[row.id]}
        for each in wait.alternatives:
            if each.subscription and each.subscription.name not in subscribed:
                return f"its wait at {row.node} has no subscription"
        if not wait.probed:
            return f"its wait at {row.node} sleeps without having looked at what came before it"
        if self._overlooked[row.id]:
            return f"{self._overlooked[row.id][0].name} has come, and {row.node} sleeps on"
        children = self._children.get(row.id)
        if children is not None and not (children and self._running.issuperset(children)):
            return f"a child has ended, and {row.node} sleeps on"
        return None

    @cached_property
    def _waits(self) -> dict[str, Waiting]:
        return {row.id: row.wait for row in self._asleep if row.wait}

    @cached_property
    def _paused_owners(self) -> set[str]:
        return integrity.owners_paused(self._tx, list({row.owner for row in self._asleep}))

    @cached_property
    def _is_resuming(self) -> bool:
        return outbox.has(self._tx, "resume")

    @cached_property
    def _queued(self) -> set[str]:
        return integrity.queued(self._tx, [row.id for row in self._asleep if row.permits])

    @cached_property
    def _overlooked(self) -> dict[str, list[EventName]]:
        """A `where` may have turned any number of events down, so such a wait is left out."""
        plain = [
            instance_id
            for instance_id, wait in self._waits.items()
            if wait.event and not any(each.where for each in wait.alternatives)
        ]
        return integrity.OVERLOOKED.read(self._tx, plain)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        """Of those that wait for children: the ones that they take to be running."""
        waits = self._waits.items()
        found = {parent: [wait.child] for parent, wait in waits if wait.child}
        fans = integrity.FANS.read(self._tx, [parent for parent, wait in waits if wait.watch])
        for row in self._asleep:
            for fan in fans[row.id]:
                if fan.number == row.steps:
                    found[row.id] = list(fan.running)
        return found

    @cached_property
    def _running(self) -> set[str]:
        ids = [child for children in self._children.values() for child in children]
        return integrity.active(self._tx, ids)
