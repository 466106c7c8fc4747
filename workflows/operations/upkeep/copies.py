"""Taking erased data out of the rows of instances and events that stay."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import CAUSE, Runtime
from ...engine.state import matching
from ...features.fanout.queries import ERASED_ITEM
from ...language.errors import StepwellError
from ...store import instances, pauses, tables
from ...store.instances import Instance
from .batches import give_way
from .encryption import readable_values, stored_values
from .later_reads import START, would_read
from .queries import copies, ownership, provenance
from .queries.selections import Selection
from .recipients import Recipients
from .values import ERASED, Values

PATIENCE = 30.0  # seconds to wait for a worker to let go of an instance
_POLL = 0.02
_LOSS = "an erasure has removed values that its remaining steps may read"


class Copy(NamedTuple):
    """A row that holds some of the data."""

    selection: Selection
    key: dict[str, Any]
    found: list[Any]
    cleaned: dict[str, Any]  # the columns that held it
    whole: bool  # an item that goes, whose place in the map stays


def find(runtime: Runtime, recipients: Recipients) -> Iterator[Copy]:
    seen = set()
    for recipient in recipients.held:
        with runtime.database.open() as tx:
            found = list(_copies(runtime, tx, recipients, recipient))
        for copy in found:
            if (
                row := (copy.selection.name, *copy.key.values())
            ) not in seen:  # a signal is met twice
                seen.add(row)
                yield copy


def to_pause(runtime: Runtime, recipients: Recipients) -> list[str]:
    """The active instances that `remove` would pause."""
    misled = []
    for recipient in sorted(recipients.informed):
        with runtime.database.open() as tx:
            if (instance := instances.get(tx, recipient)) and not instance.state.ended_at:
                found = list(_copies(runtime, tx, recipients, recipient))
                if _is_misled(runtime, tx, instance, found):
                    misled.append(recipient)
    return misled


def remove(runtime: Runtime, recipients: Recipients, by: By) -> set[str]:
    """Gives the instances that it has paused.

    The last recipient comes first, so that a run after a crash still finds the way to the rest.
    A live instance may pass a copy on meanwhile, so it goes on until none has.
    """
    before, paused = None, set()
    while before != recipients.held:
        before = dict(recipients.held)
        for recipient in reversed(before):
            if recipient in recipients.events:
                with runtime.database.open() as tx:
                    _write(tx, list(_copies(runtime, tx, recipients, recipient)))
            elif _clean_instance(runtime, recipients, recipient, by):
                paused.add(recipient)
        recipients.follow()
    return paused


def _clean_instance(runtime: Runtime, recipients: Recipients, instance_id: str, by: By) -> bool:
    """While no worker has it, since one would write back what it has read. True if it is paused."""
    give_up = time.monotonic() + PATIENCE
    while True:
        with runtime.database.open() as tx:
            instance = instances.lock(tx, instance_id)
            if instance is None:
                return False
            state, overdue = instance.state, time.monotonic() > give_up
            if not state.token or state.running or overdue:
                found = list(_copies(runtime, tx, recipients, instance_id))
                if not (state.token and found):
                    _write(tx, found)
                    misled = instance_id in recipients.informed and _is_misled(
                        runtime, tx, instance, found
                    )
                    if misled:
                        _stop(runtime, tx, instance, by)
                    break
        if overdue or CAUSE.get().instance_id == instance_id:
            raise StepwellError(
                "instance_busy",
                f"instance {instance_id} holds a copy of the data and is running {state.node};"
                " erase again when that step has ended",
            )
        time.sleep(_POLL if not state.running else 10 * _POLL)
    give_way(runtime)
    return misled and not state.ended_at


def _is_misled(runtime: Runtime, tx: Transaction, instance: Instance, found: list[Copy]) -> bool:
    """Whether it would go on with wrong values, now or after a retry."""
    state, changed = instance.state, set()
    if state.ended_at and not state.failure:
        return False
    for copy in found:
        match copy.selection.name:
            case "instances" if "wait" in copy.cleaned:
                return True
            case "instances":
                if copy.cleaned.keys() & {"input", "trigger"}:
                    changed.add(START)
                if copy.cleaned.keys() & {"signal", "live_input", "live_output"}:
                    changed.add(state.node)
            case "step_runs" if "output" in copy.cleaned:
                changed.add(copy.key["node"])
            case "fans" | "fan_items" if copy.key["number"] == state.steps and not copy.whole:
                return True
            case "fan_items" if copy.key["number"] == state.steps:
                changed.add(state.node)
            case "events" if not all(
                each.taken for each in provenance.offers(tx, [copy.key["id"]])
            ):
                return True
            case "effects" | "forms" | "task_calls":
                changed.add(state.node)
    return bool(changed) and would_read(runtime, tx, instance, changed)


def _stop(runtime: Runtime, tx: Transaction, instance: Instance, by: By) -> None:
    """Leave it to an operator. A retry would end a pause, so a failure tells of the loss."""
    origin, state = instances.get(tx, instance.state.id) or instance  # as it has been cleaned
    if state.failure:
        if _LOSS not in state.failure.message:
            told = replace(state.failure, message=f"{state.failure.message} ({_LOSS})")
            copies.rewrite(tx, tables.instances, {"id": state.id}, {"failure": told})
        return
    if pauses.set_paused(tx, state.id, True) and state.permits:  # so that it frees its slot
        matching.wake(runtime, tx, [state.id])
    By(by.user, _LOSS).record(
        tx, "instance.paused", origin.owner, origin.definition, state.id, node=state.node
    )


def _write(tx: Transaction, found: list[Copy]) -> None:
    for copy in found:
        copies.rewrite(tx, copy.selection.table, copy.key, copy.cleaned)


def _copies(
    runtime: Runtime, tx: Transaction, recipients: Recipients, recipient: str
) -> Iterator[Copy]:
    values, is_event = recipients.held[recipient], recipient in recipients.events
    for selection in (
        [ownership.of_events([recipient])] if is_event else copies.of_instance(recipient)
    ):
        for row in copies.rows(tx, selection):
            stored, found = readable_values(runtime, selection.table, row), list[Any]()
            item = recipient, stored.get("number"), stored.get("position")
            whole = stored.get("child_id") in recipients.erased or item in recipients.items
            cleaned: dict[str, Any] = {}
            for column, *path in copies.PLACES[selection.name]:
                data, count = cleaned.get(column, stored[column]), len(found)
                if (selection.name, column) in copies.JSON_TEXT:
                    left = values.removed(msgspec.json.decode(data), found)
                    data = msgspec.json.encode(left).decode()
                else:
                    data = _cleaned(
                        msgspec.to_builtins(data), path, None if whole else values, found
                    )
                if len(found) > count:
                    cleaned[column] = data
            if item in recipients.items and "item" in cleaned:
                cleaned["item"] = ERASED_ITEM  # also for a number
            if cleaned:
                key = {each.name: stored[each.name] for each in selection.table.primary_key}
                yield Copy(
                    selection,
                    key,
                    found,
                    stored_values(runtime, selection.table, row, cleaned),
                    whole,
                )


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
