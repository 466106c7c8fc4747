"""All that is stored about one owner or subject: finding it, counting it and exporting it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import HIDDEN, parse
from ...language.secret_names import LINK_TOKEN
from ...store import definitions, derived, history, records
from ...store.rows import subject_key
from . import copies
from .batches import chunks, pages, typed_pages
from .disclosures import ENGINE_WORDS, Disclosures, KnownValues, events_of, instances_of, start_data
from .encryption import readable_values
from .queries import ownership, provenance
from .queries.provenance import EventData, Ids, InstanceData, UnstartedItem
from .queries.selections import BATCH, Selection
from .recipients import Recipients
from .shared_flows import is_shared
from .values import Scalar, Values, scalars

AT_ONCE = 100  # instances


class Found(NamedTuple):
    """What goes whole, and who else was given the data."""

    instances: list[str]  # each after the one through which it was found
    events: list[str]  # those that the instances emitted about no subject
    disclosed: Disclosures


@dataclass(frozen=True)
class PersonalData:
    """With both an owner and a subject, what that owner has on the subject."""

    runtime: Runtime
    owner: str
    subject: tuple[str, str] | None
    confined: bool  # to deleting rows that name the owner, as a tenant's calls are

    def find(self) -> Found:
        equal = {"owner": self.owner} if self.owner else {}
        if self.subject:
            equal["subject_type"], equal["subject_id"] = self.subject
        found: dict[str, None] = {}
        with self.runtime.database.open() as tx:
            while page := history.ids(tx, equal, after=next(reversed(found), None), limit=BATCH):
                found |= dict.fromkeys(page)
                if len(page) < BATCH:
                    break
        disclosed, unrecorded = self._disclosures(list(found)), self._started_without_provenance
        direct, marked = (
            {*disclosed.direct.started, *disclosed.direct.emitted},
            set(disclosed.marked),
        )
        started = [
            each
            for each in (*disclosed.direct.started, *disclosed.relayed.started)
            if each in marked
        ] + unrecorded
        emitted = [
            each
            for each in (*disclosed.direct.emitted, *disclosed.relayed.emitted)
            if each in marked
        ]
        with self.runtime.database.open() as tx:

            def has_only_their_data(row: InstanceData | EventData, *data: Any) -> bool:
                if row.id in direct:
                    return True
                if row.cause_id is None or row.cause_id in found:
                    return disclosed.values.are_in(*data)
                # What a pruned cause worked for can no longer be told.
                told = disclosed.values.make_up(*data)
                return told and not provenance.instances_by_id(tx, [row.cause_id])

            def is_alone(row: InstanceData) -> bool:
                return not is_shared(tx, self._known, row, self._key, direct.__contains__)

            level = list(found) if self.subject else []  # an owner's children are that owner's
            candidates: dict[str, InstanceData] = {}
            while level or started:
                children = []
                for some in chunks(level, BATCH):
                    children += ownership.children_without_subject(
                        tx, some, self.owner if self.confined else ""
                    )
                    more = provenance.by_emit_steps(tx, some)
                    started += more[0]
                    emitted += more[1]
                candidates |= {
                    row.id: row
                    for row in instances_of(tx, started)
                    if not (row.subject_id or row.parent_id or row.trigger.get("payload") == {})
                    if self._owns(row)
                }
                rows = [*instances_of(tx, children)] + [
                    candidates.pop(each)
                    for each, row in list(candidates.items())
                    if has_only_their_data(row, *start_data(row))
                ]
                level = [row.id for row in rows if row.id not in found and is_alone(row)]
                found |= dict.fromkeys(level)
                started = []
            events = [
                each.id
                for each in events_of(tx, emitted)
                if each.payload and not (each.subject or each.target_id) and self._owns(each)
                if has_only_their_data(each, each.payload)
            ]
        return Found(list(found), events, disclosed)

    @property
    def _key(self) -> str:
        return subject_key(*self.subject) if self.subject else ""

    @cached_property
    def _known(self) -> KnownValues:
        return KnownValues(self.runtime)

    def _disclosures(self, own: Sequence[str]) -> Disclosures:
        """`own` are the instances of the subject or the owner."""
        common: set[Scalar] = set(ENGINE_WORDS)
        personal = scalars(self.owner)
        events: list[str] = []
        if self.subject:  # an owner's own events reach no other's instances
            about = ownership.events_about(*self.subject, self.owner)
            events += (row.values["id"] for rows in pages(self.runtime, about) for row in rows)
        direct = Ids([*self._started_without_provenance], [*events])
        with self.runtime.database.open() as tx:
            first = provenance.naming_source(tx, self._key, self.owner, directly=True)
            later = provenance.naming_source(tx, self._key, self.owner, directly=False)
            for started, emitted in (
                first,
                *(provenance.caused_by(tx, some) for some in chunks(own, BATCH)),
            ):
                direct.started.extend(started)
                direct.emitted.extend(emitted)
            if self.subject:  # an owner's graphs are that owner's data
                for version_id in {row.version_id for row in instances_of(tx, own)}:
                    common |= self._known.literals(version_id)
                personal = self._known.subject(*self.subject, self.owner or None) - personal
            values = Values(frozenset(personal - {""})) | Values.of(
                *(start_data(row) for row in instances_of(tx, direct.started)),
                *(event.payload for event in events_of(tx, direct.emitted)),
            )
            items = list(self._items(tx))
        marked = [each for ids in (*first, *later) for each in ids]
        return Disclosures(
            events, direct, later, marked, items, values.without(common), personal, common
        )

    def _items(self, tx: Transaction) -> Iterator[UnstartedItem]:
        """The items of maps that name the subject, and have started no child."""
        if not self.subject:
            return
        kind, identity = self.subject
        forms: list[str | int] = [identity]
        with suppress(ValueError):
            forms += [int(identity)] if str(int(identity)) == identity else []
        for item in provenance.items_without_child(tx, forms):
            for parent in instances_of(tx, [item.instance_id] if item.plan.item_is_subject else []):
                child = definitions.in_effect(tx, item.plan.children[0].definition, parent.owner)
                in_reach = self.owner in ("", parent.owner) or not (parent.owner or self.confined)
                if child and child.subject_type == kind and in_reach:
                    yield item

    def _owns(self, row: InstanceData | EventData) -> bool:
        """Whether a row with the data is its owner's, or no owner's and in reach."""
        if not row.owner:
            return not self.confined
        return row.owner == self.owner if self.owner else row.source_owner is None

    @cached_property
    def _started_without_provenance(self) -> list[str]:
        found: list[str] = []
        if self.subject:
            about = ownership.events_about(*self.subject, self.owner)
            for rows in typed_pages(self.runtime, about, EventData):
                with self.runtime.database.open() as tx:
                    found += (
                        each
                        for row in rows
                        if row.payload
                        for each in provenance.started_by(tx, row)
                    )
        return found

    def recipients(self, found: Found) -> Recipients:
        """Where the data has got to in what stays."""
        recipients = Recipients(self.runtime, self._known)
        recipients.add(*found)
        return recipients

    def standalone(self, instance_ids: Sequence[str]) -> list[Selection]:
        """What hangs on no instance, and is found without one."""
        if self.subject:
            selections = ownership.of_subject(*self.subject, self.owner)
        else:
            selections = ownership.of_owner(self.owner)
        return [self._refusals(set(instance_ids)), *selections]

    def selections(self, found: Found) -> Iterator[Selection]:
        for some in chunks(found.instances, AT_ONCE):
            for selection in reversed(ownership.of_instances(some)):
                yield from selection.with_dependants()
            yield ownership.outbox_of_instances(some)
        yield from map(ownership.of_events, chunks(found.events, BATCH))
        for selection in self.standalone(found.instances):
            yield from ownership.standalone_with_dependants(selection)

    def count(self, found: Found, recipients: Recipients) -> dict[str, int]:
        counts = Counter(copy.selection.name for copy in copies.find(self.runtime, recipients))
        with self.runtime.database.open() as tx:
            for selection in self.selections(found):
                counts[selection.name] += selection.count(tx)
        return dict(+counts)

    def export(self) -> Iterator[dict[str, Any]]:
        found = self.find()
        for selection in self.selections(found):
            secret = ownership.SECRET_COLUMNS.get(selection.table, set())
            columns = [column for column in selection.table.c if column.name not in derived.NAMES]
            for rows in pages(self.runtime, selection, *columns):
                for row in rows:
                    whole = readable_values(self.runtime, selection.table, row)
                    kept = {name: each for name, each in whole.items() if name not in secret}
                    yield _exported(selection, kept)
        for copy in copies.find(self.runtime, self.recipients(found)):  # the rest is another's
            yield _exported(copy.selection, copy.key | {"copies": copy.found})

    def _refusals(self, instance_ids: set[str]) -> Selection:
        selection = ownership.refused(self.owner if self.confined else "")
        theirs: list[str] = []
        for rows in typed_pages(self.runtime, selection, ownership.RefusedMessage):
            with self.runtime.database.open() as tx:
                theirs += (row.id for row in rows if self._is_about(tx, row, instance_ids))
        return ownership.of_refusals(theirs)

    def _is_about(
        self, tx: Transaction, refusal: ownership.RefusedMessage, instance_ids: set[str]
    ) -> bool:
        """A message need not name its owner, which follows from its subject or its instance."""
        if self.owner and refusal.owner and (refusal.owner != self.owner or not self.subject):
            return refusal.owner == self.owner
        for argument in _arguments(refusal.body):
            match argument:
                case str() if argument.lower() in instance_ids:
                    return True
                case [str(kind), identity] if self.subject:
                    if (kind, _id_text(identity)) == self.subject:
                        return True
                case [str(kind), identity]:
                    record = records.get(tx, kind, _id_text(identity))
                    if record and record.owner == self.owner:
                        return True
        return False


def _exported(selection: Selection, row: dict[str, Any]) -> dict[str, Any]:
    text = LINK_TOKEN.sub(HIDDEN, msgspec.json.encode(row).decode())
    return {"table": selection.name, "row": msgspec.json.decode(text)}


def _arguments(body: str) -> list[Any]:
    with suppress(StepwellError):
        match parse(body, "the message's body"):
            case [list(args), dict(kwargs), *_]:
                return [*args, *kwargs.values()]
    return []


def _id_text(identity: Any) -> str:
    match identity:
        case {"__value__": {"hex": str(digits)}}:  # as Celery sends a UUID
            with suppress(ValueError):
                return str(UUID(digits))
    return str(identity)
