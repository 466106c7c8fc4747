"""Whether each active instance of a page has something that will make it go on."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

from ...db.transaction import Transaction
from ...store import outbox
from .queries import integrity

_SOON = timedelta(minutes=1)  # far more than a worker's reading of the database's clock is off


class Wakers:
    """`tx` is frozen, so a wake-up that is under way shows as an event, a nudge or a delivery."""

    def __init__(
        self, tx: Transaction, rows: Sequence[Any], subscriptions: Mapping[str, Sequence[Any]]
    ) -> None:
        self._tx, self._subscriptions, self._soon = tx, subscriptions, tx.now() + _SOON
        self._active = [row for row in rows if not row.ended_at]
        self._asleep = [row for row in self._active if not self._is_astir(row)]

    def stranded(self) -> Iterator[tuple[str, str]]:
        """Each instance's id, with what it lacks."""
        for row in self._active:
            if row.token and (row.worker_id is None or row.deadline is None):
                yield row.id, f"its claim on {row.node} has no worker or deadline to run out"
        for row in self._asleep:
            if (why := self._lack(row)) and not integrity.about_to_be_woken(self._tx, row.id):
                yield row.id, why

    def _is_astir(self, row: Any) -> bool:
        """Claimed, about to be, or in a backoff, after which it looks at its wait again."""
        if row.token or (row.expires_at and row.expires_at <= self._soon):
            return True
        if row.due_at is None:
            return False
        return bool(row.due_at <= self._soon or row.status == "running" or row.stalled_since)

    def _lack(self, row: Any) -> str | None:
        if row.stalled_since:
            held = row.paused or row.owner in self._paused_owners or self._is_resuming
            return None if held else f"it sleeps at {row.node} for a pause that is over"
        if row.permits and row.permits.held_by and row.due_at is None:
            return None if self._queued[row.id] else "it queues at a limit that nothing will free"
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
        if children is not None and not (
            children and all(self._running[each] for each in children)
        ):
            return f"a child has ended, and {row.node} sleeps on"
        return None

    def _read(self, query: Any, rows: Iterator[Any]) -> dict[str, list[Any]]:
        return integrity.by_instance(self._tx, query, [row.id for row in rows])

    @cached_property
    def _paused_owners(self) -> set[str]:
        return integrity.owners_paused(self._tx, list({row.owner for row in self._asleep}))

    @cached_property
    def _is_resuming(self) -> bool:
        return outbox.has(self._tx, "resume")

    @cached_property
    def _queued(self) -> dict[str, list[Any]]:
        return self._read(integrity.QUEUED, (row for row in self._asleep if row.permits))

    @cached_property
    def _overlooked(self) -> dict[str, list[Any]]:
        """A `where` may have turned any number of events down, so such a wait is left out."""
        waiting = (row for row in self._asleep if row.wait and row.wait.event)
        plain = (row for row in waiting if not any(each.where for each in row.wait.alternatives))
        return self._read(integrity.OVERLOOKED, plain)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        """Of those that wait for children: the ones that they take to be running."""
        waiting = [row for row in self._asleep if row.wait]
        found = {row.id: [row.wait.child] for row in waiting if row.wait.child}
        fans = self._read(integrity.FANS, (row for row in waiting if row.wait.watch))
        for row in waiting:
            for fan in fans[row.id]:
                if fan.number == row.steps:
                    found[row.id] = list(fan.running)
        return found

    @cached_property
    def _running(self) -> dict[str, list[Any]]:
        ids = [child for children in self._children.values() for child in children]
        return integrity.by_instance(self._tx, integrity.ACTIVE, ids)
