"""Erasing an owner or a subject. It takes many transactions, and can be run again after a crash."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from ...engine.audit import By
from ...engine.runtime import Runtime
from ...engine.state import operations
from ...language.arguments import Progress
from ...language.errors import StepwellError
from ...store import answers, outbox, owners
from ...store.rows import subject_key
from . import batches, copies
from .personal_data import AT_ONCE, PersonalData
from .queries import ownership, provenance
from .queries.selections import BATCH
from .recipients import Recipients

log = logging.getLogger("stepwell")


@dataclass(frozen=True, slots=True)
class Erased:
    """What was erased, or would be."""

    rows: dict[str, int]  # by table
    cancelled: int  # instances that were active
    failed_calls: int = 0  # cancel hooks and listener calls that raised, and were dropped
    paused: list[str] = field(default_factory=list)  # others' instances that may read what is gone


def erase(data: PersonalData, by: By, *, dry: bool, progress: Progress | None) -> Erased:
    runtime, found = data.runtime, data.find()
    ids, recipients = found.instances, data.recipients(found)
    rows = data.count(found, recipients)
    with runtime.database.open() as tx:
        live = [
            each for some in batches.chunks(ids, AT_ONCE) for each in ownership.active(tx, some)
        ]
        active = len(live)
        if dry:
            return Erased(rows, active, paused=copies.to_pause(runtime, recipients))
        at = (ownership.step_types(tx, some) for some in batches.chunks(live, AT_ONCE))
        for step_type in chain.from_iterable(at):
            if runtime.catalogue.get(step_type) is None:
                raise StepwellError(
                    "application_needed",
                    f"an instance is at a {step_type} step, whose cancel hook this process could"
                    " not call; give it --app or STEPWELL_APP, or cancel the instance first",
                )
        if not data.subject:
            owners.pause(tx, data.owner)  # so that nothing new starts; erased last of all
    refusals, *standalone = data.standalone(ids)
    batches.delete(runtime, refusals)  # while the instances that they name can still be found
    paused: set[str] = set()
    failed = _erase_instances(data, recipients, by, paused, progress)
    for selection in standalone:
        for page in batches.pages(runtime, selection):
            batches.delete(runtime, selection.only([row.key for row in page]))
    failed += _erase_instances(data, recipients, by, paused, None)  # started in the meantime
    for cleaned in sorted(
        recipients.marked - recipients.erased
    ):  # one by one, as a worker may want each
        with runtime.database.open() as tx:
            provenance.forget(tx, cleaned, of_subject=bool(data.subject))

    whom = subject_key(*data.subject) if data.subject else data.owner
    with runtime.database.open() as tx:
        for owner in {data.owner, *filter(None, recipients.owners)}:
            answers.blank(tx, owner)
        by.record(
            tx,
            "subject.erased" if data.subject else "owner.erased",
            data.owner if data.subject else "",
            sha256=hashlib.sha256(whom.encode()).hexdigest(),
            rows=rows,
        )
    return Erased(rows, active, failed, sorted(paused))


def _erase_instances(
    data: PersonalData, recipients: Recipients, by: By, paused: set[str], progress: Progress | None
) -> int:
    """Gives the number of calls that failed, and adds to `paused`.

    All are cancelled before any is deleted, since a running one may start another child. Copies
    and children go first, since they are found through the originals and the parents.
    """
    runtime, failed = data.runtime, 0
    ended: list[str] = []
    while fresh := _without((found := data.find()).instances, ended):
        failed += sum(_end(runtime, some) for some in batches.chunks(fresh, AT_ONCE))
        ended += fresh
    recipients.add(*found)
    paused |= copies.remove(runtime, recipients, by)
    for events in batches.chunks(found.events, BATCH):
        batches.delete(runtime, ownership.of_events(events))
    done = 0
    for some in batches.chunks(ended[::-1], AT_ONCE):
        with runtime.database.open() as tx:
            tx.atomic()
            for retried in ownership.active(tx, some):
                operations.cancel_if_active(runtime, tx, retried, operations.ERASED)
            ownership.outbox_of_instances(some).delete(tx)
            ownership.delete_instances(tx, some)
        batches.give_way(runtime)
        done += len(some)
        if progress:
            progress(done, len(ended))
    return failed


def _without(ids: list[str], others: list[str]) -> list[str]:
    known = set(others)
    return [each for each in ids if each not in known]


def _end(runtime: Runtime, ids: Sequence[str]) -> int:
    """Cancel them, and make their last calls here: a worker might come after they are gone."""
    with runtime.database.open() as tx:
        tx.atomic()
        for instance_id in ownership.active(tx, ids):
            operations.cancel_if_active(runtime, tx, instance_id, operations.ERASED)
        until = tx.now() + timedelta(seconds=runtime.settings.step_timeout)
        calls = outbox.reserve(tx, ids, until)
    failed = 0
    for call in calls:
        try:
            runtime.deliveries[call.kind](runtime, call.payload)
        except Exception as error:  # whose text may quote the data
            log.warning("A %s call raised %s during an erasure", call.kind, type(error).__name__)
            failed += 1
        with runtime.database.open() as tx:
            outbox.finish(tx, call.id)
    return failed
