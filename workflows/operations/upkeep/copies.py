"""Taking erased data out of the rows of instances and events that stay."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from ...db.transaction import Transaction
from ...engine.runtime import CAUSE, Runtime
from ...language.errors import StepwellError
from ...store import belongings, copies, instances
from ...store.shares import Share
from .batches import give_way
from .encryption import closed, opened
from .spread import Spread
from .values import ERASED, Values

PATIENCE = 30.0  # seconds to wait for a worker to let go of an instance
_POLL = 0.02


class Copy(NamedTuple):
    """A row that holds some of the data."""

    share: Share
    key: dict[str, Any]
    found: list[Any]
    cleaned: dict[str, Any]  # the columns that held it


def find(runtime: Runtime, spread: Spread) -> Iterator[Copy]:
    seen = set()
    for receiver in spread.held:
        with runtime.database.open() as tx:
            found = list(_copies(runtime, tx, spread, receiver))
        for copy in found:
            if (row := (copy.share.name, *copy.key.values())) not in seen:  # a signal is met twice
                seen.add(row)
                yield copy


def remove(runtime: Runtime, spread: Spread) -> None:
    """The last receiver comes first, so that a run after a crash still finds the way to the rest.

    A live instance may pass a copy on meanwhile, so it goes on until none has.
    """
    before = None
    while before != spread.held:
        before = dict(spread.held)
        for receiver in reversed(before):
            if receiver in spread.events:
                with runtime.database.open() as tx:
                    _write(tx, list(_copies(runtime, tx, spread, receiver)))
            else:
                _clean_instance(runtime, spread, receiver)
        spread.follow()


def _clean_instance(runtime: Runtime, spread: Spread, instance_id: str) -> None:
    """While no worker has it, since one would write back what it has read."""
    give_up = time.monotonic() + PATIENCE
    while True:
        with runtime.database.open() as tx:
            instance = instances.lock(tx, instance_id)
            if instance is None:
                return
            state, overdue = instance.state, time.monotonic() > give_up
            if not state.token or state.running or overdue:
                found = list(_copies(runtime, tx, spread, instance_id))
                if not (state.token and found):
                    _write(tx, found)
                    break
        if overdue or CAUSE.get().instance_id == instance_id:
            raise StepwellError(
                "instance_busy",
                f"instance {instance_id} holds a copy of the data and is running {state.node};"
                " erase again when that step has ended",
            )
        time.sleep(_POLL if not state.running else 10 * _POLL)
    give_way(runtime)


def _write(tx: Transaction, found: list[Copy]) -> None:
    for copy in found:
        copies.rewrite(tx, copy.share.table, copy.key, copy.cleaned)


def _copies(runtime: Runtime, tx: Transaction, spread: Spread, receiver: str) -> Iterator[Copy]:
    values, is_event = spread.held[receiver], receiver in spread.events
    for share in [belongings.of_events([receiver])] if is_event else copies.of_instance(receiver):
        for row in copies.rows(tx, share):
            stored, found = opened(runtime, share.table, row), list[Any]()
            whole = stored.get("child_id") in spread.erased  # an item, whose place in the map stays
            cleaned: dict[str, Any] = {}
            for column, *path in copies.PLACES[share.name]:
                data, count = cleaned.get(column, stored[column]), len(found)
                if (share.name, column) in copies.JSON_TEXT:
                    left = values.removed(msgspec.json.decode(data), found)
                    data = msgspec.json.encode(left).decode()
                else:
                    data = _cleaned(
                        msgspec.to_builtins(data), path, None if whole else values, found
                    )
                if len(found) > count:
                    cleaned[column] = data
            if cleaned:
                key = {each.name: stored[each.name] for each in share.table.primary_key}
                yield Copy(share, key, found, closed(runtime, share.table, row, cleaned))


def _cleaned(data: Any, path: list[str], values: Values | None, found: list[Any]) -> Any:
    """With no `values`, all that is at `path` goes. Text there stays text, as its column needs."""
    if data is None or data == ERASED:
        return data
    if path and path[0] == "*":
        return [_cleaned(each, path[1:], values, found) for each in data]
    if path:
        if path[0] not in data:
            return data
        return data | {path[0]: _cleaned(data[path[0]], path[1:], values, found)}
    if values is not None:
        return values.masked(data, found) if isinstance(data, str) else values.removed(data, found)
    if data != {}:
        found.append(data)
    return ERASED if isinstance(data, str) else {} if isinstance(data, dict) else None
