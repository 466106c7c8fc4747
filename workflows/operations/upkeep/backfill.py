"""Listing a schedule's slots ahead, and starting past ones that did not run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from ...authoring.definitions.lookup import Validator
from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.background import schedules
from ...engine.runtime import Runtime
from ...engine.state import pauses
from ...language.errors import StepwellError
from ...language.graph import blank_graph, compile_graph, config_of
from ...language.jsondata import instant_text
from ...language.schedule import Schedule, schedule_of
from ...language.validation import InvalidGraph, check_structure
from ...store import slots
from ...store.definitions import DefinitionRow

MAX_SLOTS = 1000


@dataclass(frozen=True, slots=True)
class Backfilled:
    """Times in the schedule's own zone."""

    started: list[datetime]  # or that would be
    already_run: list[datetime]


def times_from(schedule: Schedule, since: datetime) -> Iterator[datetime]:
    """In UTC, since local times that differ only in their fold compare as equal."""
    slot = since - timedelta(microseconds=1)
    while True:
        yield (slot := schedule.after(slot))


def written_schedule(runtime: Runtime, graph: Any, name: str) -> Schedule:
    """Of a graph that may have faults elsewhere, or step types that this process lacks."""
    if not (report := check_structure(graph, runtime.settings)).valid:
        raise InvalidGraph(report)
    trigger: Mapping[str, Any] = next((n for n in graph["nodes"] if n["type"] == "trigger"), {})
    if not trigger or config_of(trigger).get("trigger") != "schedule":
        raise StepwellError("not_scheduled", f"{name} has no schedule trigger")
    alone, settings = blank_graph(), graph.get("settings") or {}
    timing = ("trigger", "cron", "preset", "timezone")
    alone["nodes"][0]["config"] = {k: v for k, v in config_of(trigger).items() if k in timing}
    alone["settings"] = {k: v for k, v in settings.items() if k == "timezone"}
    if not (
        report := Validator(runtime, "", runtime.transaction).validate(alone, None, None)
    ).valid:
        raise InvalidGraph(report)
    return schedule_of(compile_graph(alone, runtime.settings.timezone))


def backfill(
    runtime: Runtime,
    tx: Transaction,
    definition: DefinitionRow,
    since: datetime,
    until: datetime,
    by: By,
    *,
    dry: bool,
) -> Backfilled:
    """Under the definition's lock. What the sweep has yet to take is left to the sweep."""
    schedule, next_slot_at = _running_schedule(runtime, tx, definition)
    until = min(until, tx.now(), next_slot_at)
    wanted = list(islice(takewhile(until.__gt__, times_from(schedule, since)), MAX_SLOTS + 1))
    if len(wanted) > MAX_SLOTS:
        raise StepwellError(
            "too_many_slots",
            f"a backfill covers at most {MAX_SLOTS} slots; end this one at"
            f" {instant_text(wanted[-1])}, and begin the next there",
        )
    recorded = slots.between(tx, definition.id, since, until)
    forgotten = slots.forgotten_through(tx, definition.id)  # read last, since it is written first
    if forgotten and wanted and wanted[0] <= forgotten:
        raise StepwellError(
            "slots_pruned",
            f"the history of {definition.key} through {instant_text(forgotten)} is pruned, so"
            " those slots might run twice; begin after that",
        )
    ran = {row.at for row in recorded if row.status != "skipped"}
    missing = [at for at in wanted if at not in ran]
    rule = runtime.program(tx, definition.published_id).graph.one_per_subject
    if len(missing) > 1 and rule in ("skip", "replace"):
        raise StepwellError(
            "too_many_slots",
            f'{len(missing)} slots would start together, and one_per_subject "{rule}" would let'
            ' only one of them run; backfill them one by one, or use "queue"',
        )
    if missing and not dry:
        slots.mark_backfilled(tx, definition.id, missing)
        following = schedule.after(wanted[-1])
        for row in recorded:  # one that stood for a long outage may reach past this range
            if row.through and row.through >= following:
                slots.record(tx, definition.id, following, "skipped", row.through)
        schedules.start_slots(runtime, tx, definition, missing)
        span = {"first": missing[0], "last": missing[-1], "slots": len(missing)}
        by.record(tx, "schedule.backfilled", definition.owner, definition.key, None, **span)
    return Backfilled(
        [at.astimezone(schedule.zone) for at in missing],
        [at.astimezone(schedule.zone) for at in wanted if at in ran],
    )


def _running_schedule(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow
) -> tuple[Schedule, datetime]:
    """With the time of its next slot."""
    if definition.status != "active":
        raise StepwellError("definition_not_active", f"{definition.key} is not active")
    if definition.next_slot_at is None:
        raise StepwellError("not_scheduled", f"{definition.key} has no schedule trigger")
    pauses.refuse_if_paused(tx, definition.owner)
    return schedule_of(runtime.program(tx, definition.published_id).graph), definition.next_slot_at
