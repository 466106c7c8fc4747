"""Deleting old history: by hand, or hourly through the outbox once a retention is set."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...engine.state.apply import enqueue
from ...language.arguments import Progress
from ...store import answers, history, last_runs, outbox
from . import batches, trees
from .event_consumers import EventConsumers
from .queries import provenance, pruning
from .queries.pruning import Horizon, Place
from .queries.selections import BATCH, Key, Selection

KIND = "prune"
INTERVAL = timedelta(hours=1)
TIME_SLICE = 0.5  # seconds for which one outbox entry keeps a worker


@dataclass(frozen=True, slots=True)
class Pruned:
    """How many were deleted, or would be. What hangs on an instance is not counted."""

    instances: int = 0
    events: int = 0
    slots: int = 0
    webhook_deliveries: int = 0
    refusals: int = 0
    hook_receipts: int = 0


def by_hand(runtime: Runtime, age: timedelta, *, dry: bool, progress: Progress | None) -> Pruned:
    run = _Run(runtime, age, dry=dry)
    total = 0
    if progress:
        with runtime.database.open() as tx:
            ranges = ({"status": each, "until": run.horizon.ended} for each in history.ENDINGS)
            total = sum(history.count(tx, each) for each in ranges)
    for _ in run.batches():
        if progress:
            progress(run.seen, total)
    return Pruned(**run.counts)


def hand_to_outbox(runtime: Runtime, tx: Transaction) -> None:
    tx.atomic()
    if last_runs.take(tx, KIND, INTERVAL) and not outbox.has(tx, KIND):
        enqueue(runtime, tx, [(KIND, {"instance": None, "event": None})])


def go_on(runtime: Runtime, payload: dict[str, Any]) -> None:
    """Prune for a moment, and leave the rest behind whatever else is due."""
    if (days := runtime.settings.retention_days) is None:
        return
    run = _Run(runtime, timedelta(days=days), dry=False)
    run.after = msgspec.convert(payload["instance"], Place | None)
    run.after_event = tuple(payload["event"]) if payload["event"] else None
    stop = time.monotonic() + TIME_SLICE
    for _ in run.batches():
        if time.monotonic() >= stop:
            with runtime.database.open() as tx:
                enqueue(runtime, tx, [(KIND, {"instance": run.after, "event": run.after_event})])
            return


class _Run:
    def __init__(self, runtime: Runtime, age: timedelta, *, dry: bool) -> None:
        self._runtime, self._dry = runtime, dry
        with runtime.database.open() as tx:
            now = tx.now()
        self.horizon = Horizon(now - age, now - runtime.settings.keys_kept)
        self.after: Place | None = None
        self.after_event: Key | None = None
        self.seen = 0
        self.counts: Counter[str] = Counter()
        self._spared: list[str] = []  # failed instances that only a dry run has left
        self._spared_consumers: set[str] = set()  # likewise, those that took another's event

    def batches(self) -> Iterator[None]:
        """Pauses only where it has got somewhere, so a run that is cut short there always ends."""
        yield from self._trees()
        yield from self._events()
        if not self._dry:
            with self._runtime.database.open() as tx:
                pruning.mark_old_slots(tx, self.horizon)
                answers.drop_old(tx)
        for selection in pruning.spent(self.horizon, marked=not self._dry):
            for rows in batches.pages(self._runtime, selection):
                self._delete(selection.only([row.key for row in rows]), len(rows))
                yield

    def _trees(self) -> Iterator[None]:
        while True:
            with self._runtime.database.open() as tx:
                places = pruning.next_ended(tx, self.horizon, self.after, BATCH)
                if not places:
                    return
                ended = trees.ended_trees(tx, self.horizon, [place.id for place in places])
                if self._dry:
                    members = [member for tree in trees.delivered(tx, ended) for member in tree]
                    self.counts["instances"] += len(members)
                    self._spared += trees.failed_among(members)
                    taken = provenance.taken_by_others(
                        tx, instance_ids=[each.id for each in members]
                    )
                    self._spared_consumers.update(each.instance_id for each in taken)
            if ended and not self._dry:
                self.counts["instances"] += trees.remove(self._runtime, self.horizon, ended)
            self.after, self.seen = places[-1], self.seen + len(places)
            yield

    def _events(self) -> Iterator[None]:
        old, consumers = pruning.old_events(self.horizon), None
        for rows in batches.typed_pages(self._runtime, old, pruning.OldEvent, self.after_event):
            if consumers is None:
                with self._runtime.database.open() as tx:
                    consumers = EventConsumers(self._runtime, tx, self._spared)
            with self._runtime.database.open() as tx:
                taken = provenance.taken_by_others(tx, event_ids=[row.id for row in rows])
                unwanted = consumers.spent(tx, rows)
            copied = {
                each.event_id for each in taken if each.instance_id not in self._spared_consumers
            }
            if spent := [(row.id,) for row in unwanted if row.id not in copied]:
                self._delete(old.only(spent), len(spent))
            self.after_event = (rows[-1].id,)
            yield

    def _delete(self, selection: Selection, expected: int) -> None:
        self.counts[selection.name] += (
            expected if self._dry else batches.delete(self._runtime, selection)
        )
