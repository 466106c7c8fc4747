"""When a new instance begins and expires, by its graph's debounce and deadline."""

from datetime import datetime
from typing import NamedTuple

from ...db.transaction import Transaction
from ...language.controls import BY_OWNER, Debounce
from ...language.scope import Scope
from ...store import bursts
from ...store.keys import digest
from ..runtime import Runtime
from ..state.limits import key_text


class Timing(NamedTuple):
    due_at: datetime | None = None  # None for at once
    expires_at: datetime | None = None
    burst: str | None = None  # the digest of the burst that the start belongs to
    gathering: str | None = None  # the instance that has opened that burst, now locked


UNTIMED = Timing()


def timing_of(
    runtime: Runtime, tx: Transaction, scope: Scope, series: tuple[str, ...] | None
) -> Timing:
    """Only starts with the same `series` can share a burst. With None, the debounce is left out."""
    graph, timing = scope.graph, UNTIMED
    if (debounce := graph.debounce) and series:
        value = scope.read(debounce.key) if debounce.key and debounce.key != BY_OWNER else None
        burst = digest("@burst", *series, key_text(value))
        opened = bursts.lock_open(tx, burst)
        due_at = _quiet_at(debounce, opened.began_at if opened else scope.now, scope.now)
        timing = Timing(due_at, burst=burst, gathering=opened.id if opened else None)
        if opened:  # it runs the version of its first event
            graph = runtime.program(tx, opened.version_id).graph
    if graph.deadline:
        return timing._replace(expires_at=scope.after(timing.due_at or scope.now, graph.deadline))
    return timing


def _quiet_at(debounce: Debounce, began: datetime, now: datetime) -> datetime:
    quiet_at = now + debounce.period
    return min(quiet_at, began + debounce.max_wait) if debounce.max_wait else quiet_at
