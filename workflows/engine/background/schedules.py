"""Schedule slots. The sweep records each once; the outbox starts its instances, page by page."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...language.conditions import holds
from ...language.errors import StepwellError
from ...language.schedule import Schedule, schedule_of
from ...language.scope import Scope
from ...store import definitions, owners, slots
from ...store.definitions import DefinitionRow, ScheduledDefinition
from ...subjects.sources import Reader, Subject
from ..runtime import Runtime
from ..start import starts
from ..state.apply import enqueue
from ..state.program import Program
from .backlog import work_through

log = logging.getLogger("stepwell")

_BATCH = 20  # each takes a transaction, and the timers wait for the pass to end
_PAGE = 200
_SKIPS_LISTED = 1000  # after a longer outage the last record stands for all the rest
_ON_TIME = timedelta(minutes=1)  # with `"missed": "none"`, a slot older than this is missed


def take_due_slots(runtime: Runtime) -> bool:
    def take(definition_id: str) -> bool:
        with runtime.database.open() as tx:
            if definition := definitions.lock_due_slot(tx, definition_id):
                _take(runtime, tx, definition)
        return definition is not None

    return work_through(runtime, "The schedule of %s", definitions.with_due_slot, take, _BATCH)


def rewind(runtime: Runtime) -> None:
    """Bring schedules back to a virtual clock that was set to before they were published."""
    with runtime.database.open() as tx:
        for definition in definitions.scheduled(tx):
            slot = schedule_of(runtime.program(tx, definition.published_id).graph).after(tx.now())
            definitions.change(tx, definition.id, next_slot_at=min(slot, definition.next_slot_at))


def _take(runtime: Runtime, tx: Transaction, definition: ScheduledDefinition) -> None:
    schedule = schedule_of(runtime.program(tx, definition.published_id).graph)
    now, slot = tx.now(), definition.next_slot_at
    if schedule.missed == "all":
        run = [slot]
        while len(run) < _PAGE and (slot := schedule.after(slot)) <= now:
            run.append(slot)
        last = run[-1]
    else:
        last = max(slot, schedule.latest(now) or slot)
        _record_skipped(tx, definition.id, schedule, slot, last)
        run = [last] if schedule.missed == "latest" or now - last <= _ON_TIME else []
        if not run:
            slots.record(tx, definition.id, last, "skipped")
    paused = bool(definition.owner) and owners.is_paused(tx, definition.owner)
    for slot in run:
        slots.record(tx, definition.id, slot, "skipped" if paused else "started")
    run = [] if paused else run
    definitions.change(tx, definition.id, next_slot_at=schedule.after(last))
    start_slots(runtime, tx, definition, run)


def start_slots(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, times: list[datetime]
) -> None:
    entries = [("slot", {"definition": definition.id, "at": at}) for at in times]
    enqueue(runtime, tx, entries, owner=definition.owner)


def _record_skipped(
    tx: Transaction, definition_id: str, schedule: Schedule, slot: datetime, end: datetime
) -> None:
    for left in reversed(range(_SKIPS_LISTED)):
        if slot >= end:
            return
        through = None if left else schedule.latest(end - timedelta(seconds=1))
        slots.record(tx, definition_id, slot, "skipped", through)
        slot = schedule.after(slot)


def start_slot(runtime: Runtime, payload: dict[str, Any]) -> None:
    """Start one page of a slot's instances. Their keys make a repeat harmless."""
    with runtime.database.open() as tx:
        if not slots.has_definition(tx, payload["definition"]):  # erased with its owner
            return
        definition = definitions.by_id(tx, payload["definition"])
        program = runtime.program(tx, definition.published_id)
    if definition.status != "active" or program.graph.trigger_kind != "schedule":
        return
    schedule, at = schedule_of(program.graph), datetime.fromisoformat(payload["at"])
    with runtime.acting_for(definition.owner), Reader(runtime.database) as reader:
        slot = _Slot(runtime, reader, definition, program, schedule.trigger_data(at))
        if schedule.for_each is None:
            slot.start(None)
        else:
            slot.start_page(schedule.for_each, payload)


@dataclass
class _Slot:
    runtime: Runtime
    reader: Reader
    definition: DefinitionRow
    program: Program
    trigger: dict[str, Any]

    def start_page(self, for_each: dict[str, Any], payload: dict[str, Any]) -> None:
        """A subject that raises gets an entry of its own, and holds up none after it."""
        source = self.runtime.subjects.source(self.definition.subject_type)
        where, limit, count = for_each.get("where"), for_each.get("limit"), payload.get("count", 0)
        if "only" in payload:
            self._start_if(where, source.load(self.reader, payload["only"]))
            return
        page = source.page(self.reader, self.definition.owner, where, payload.get("after"), _PAGE)
        later = []
        for subject_id, loaded in page.items():
            if count == limit:
                break
            try:
                count += self._start_if(where, loaded or source.load(self.reader, subject_id))
            except DatabaseUnavailable:
                raise
            except Exception:
                later.append(payload | {"only": subject_id})
                count += 1
        if page and count != limit:
            later.append(payload | {"after": list(page)[-1], "count": count})
        with self.runtime.database.open() as tx:
            tx.atomic()
            enqueue(
                self.runtime, tx, [("slot", each) for each in later], owner=self.definition.owner
            )

    def _start_if(self, where: dict[str, Any] | None, subject: Subject | None) -> bool:
        if not (subject and self._covers(subject)):
            return False
        if where is not None and not holds(where, self._scope(subject)):
            return False
        self.start(subject)
        return True

    def _covers(self, subject: Subject) -> bool:
        """An app-wide definition leaves out the owners who have published their own."""
        if subject.type in self.runtime.subjects.shared:
            return True
        if self.definition.owner or not subject.owner:
            return self.definition.owner in ("", subject.owner)
        with self.runtime.database.open() as tx:
            return definitions.is_in_effect(tx, self.definition, subject.owner)

    def _scope(self, subject: Subject) -> Scope:
        graph, now = self.program.graph, self.runtime.clock.now()
        data = {"input": {}, "trigger": self.trigger, "subject": subject}
        return self.runtime.scope(graph, now, self.reader, self._owner(subject), **data)

    def _owner(self, subject: Subject | None) -> str:
        return (subject and subject.owner) or str(self.definition.owner)

    def start(self, subject: Subject | None) -> None:
        request = starts.Start(
            self.definition.key,
            "schedule",
            owner=self._owner(subject),
            subject=subject,
            trigger=self.trigger,
            key=f"{self.trigger['at']}:{subject.id}" if subject else self.trigger["at"],
        )
        try:
            with self.runtime.database.open() as tx:
                starts.start(self.runtime, tx, self.reader, request)
        except DatabaseUnavailable:
            raise
        except StepwellError as error:  # a paused owner, or a retirement in mid-slot
            log.warning("The slot %s did not start %s: %s", request.key, request.definition, error)
