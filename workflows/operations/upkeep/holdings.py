"""All that is held on one owner or subject: finding it, counting it and exporting it."""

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
from .encryption import opened
from .given import ENGINE_WORDS, Given, Known, events_of, instances_of, start_data
from .queries import belongings, caused
from .queries.caused import EventData, Ids, InstanceData, UnstartedItem
from .queries.shares import BATCH, Share
from .sharing import is_shared
from .spread import Spread
from .values import Scalar, Values, scalars

AT_ONCE = 100  # instances


class Found(NamedTuple):
    """What goes whole, and who else was given the data."""

    instances: list[str]  # each after the one through which it was found
    events: list[str]  # those that the instances emitted about no subject
    given: Given


@dataclass(frozen=True)
class Holdings:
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
        given, unrecorded = self._given(list(found)), self._started_without_provenance
        direct, marked = {*given.direct.started, *given.direct.emitted}, set(given.marked)
        started = [
            each for each in (*given.direct.started, *given.relayed.started) if each in marked
        ] + unrecorded
        emitted = [
            each for each in (*given.direct.emitted, *given.relayed.emitted) if each in marked
        ]
        with self.runtime.database.open() as tx:

            def has_only_their_data(row: InstanceData | EventData, *data: Any) -> bool:
                if row.id in direct:
                    return True
                if row.cause_id is None or row.cause_id in found:
                    return given.values.are_in(*data)
                # What a pruned cause worked for can no longer be told.
                told = given.values.make_up(*data)
                return told and not caused.instances_by_id(tx, [row.cause_id])

            def is_alone(row: InstanceData) -> bool:
                return not is_shared(tx, self._known, row, self._key, direct.__contains__)

            level = list(found) if self.subject else []  # an owner's children are that owner's
            candidates: dict[str, InstanceData] = {}
            while level or started:
                children = []
                for some in chunks(level, BATCH):
                    children += belongings.heirs(tx, some, self.owner if self.confined else "")
                    more = caused.by_emit_steps(tx, some)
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
        return Found(list(found), events, given)

    @property
    def _key(self) -> str:
        return subject_key(*self.subject) if self.subject else ""

    @cached_property
    def _known(self) -> Known:
        return Known(self.runtime)

    def _given(self, own: Sequence[str]) -> Given:
        """`own` are the instances of the subject or the owner."""
        common: set[Scalar] = set(ENGINE_WORDS)
        personal = scalars(self.owner)
        events: list[str] = []
        if self.subject:  # an owner's own events reach no other's instances
            about = belongings.events_about(*self.subject, self.owner)
            events += (row.values["id"] for rows in pages(self.runtime, about) for row in rows)
        direct = Ids([*self._started_without_provenance], [*events])
        with self.runtime.database.open() as tx:
            first = caused.given(tx, self._key, self.owner, directly=True)
            later = caused.given(tx, self._key, self.owner, directly=False)
            for started, emitted in (first, *(caused.by(tx, some) for some in chunks(own, BATCH))):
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
        return Given(events, direct, later, marked, items, values.without(common), personal, common)

    def _items(self, tx: Transaction) -> Iterator[UnstartedItem]:
        """The items of maps that name the subject, and have started no child."""
        if not self.subject:
            return
        kind, identity = self.subject
        forms: list[str | int] = [identity]
        with suppress(ValueError):
            forms += [int(identity)] if str(int(identity)) == identity else []
        for item in caused.items_without_child(tx, forms):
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
            about = belongings.events_about(*self.subject, self.owner)
            for rows in typed_pages(self.runtime, about, EventData):
                with self.runtime.database.open() as tx:
                    found += (
                        each for row in rows if row.payload for each in caused.started_by(tx, row)
                    )
        return found

    def spread(self, found: Found) -> Spread:
        """Where the data has got to in what stays."""
        spread = Spread(self.runtime, self._known)
        spread.add(*found)
        return spread

    def loose(self, instance_ids: Sequence[str]) -> list[Share]:
        """What hangs on no instance, and is found without one."""
        if self.subject:
            shares = belongings.of_subject(*self.subject, self.owner)
        else:
            shares = belongings.of_owner(self.owner)
        return [self._refusals(set(instance_ids)), *shares]

    def shares(self, found: Found) -> Iterator[Share]:
        for some in chunks(found.instances, AT_ONCE):
            for share in reversed(belongings.of_instances(some)):
                yield from share.with_dependants()
            yield belongings.outbox_of_instances(some)
        yield from map(belongings.of_events, chunks(found.events, BATCH))
        for share in self.loose(found.instances):
            yield from belongings.loose_with_dependants(share)

    def count(self, found: Found, spread: Spread) -> dict[str, int]:
        counts = Counter(copy.share.name for copy in copies.find(self.runtime, spread))
        with self.runtime.database.open() as tx:
            for share in self.shares(found):
                counts[share.name] += share.count(tx)
        return dict(+counts)

    def export(self) -> Iterator[dict[str, Any]]:
        found = self.find()
        for share in self.shares(found):
            secret = belongings.SECRET_COLUMNS.get(share.table, set())
            columns = [column for column in share.table.c if column.name not in derived.NAMES]
            for rows in pages(self.runtime, share, *columns):
                for row in rows:
                    whole = opened(self.runtime, share.table, row)
                    kept = {name: each for name, each in whole.items() if name not in secret}
                    yield _exported(share, kept)
        for copy in copies.find(self.runtime, self.spread(found)):  # the rest is another's
            yield _exported(copy.share, copy.key | {"copies": copy.found})

    def _refusals(self, instance_ids: set[str]) -> Share:
        share = belongings.refused(self.owner if self.confined else "")
        theirs: list[str] = []
        for rows in typed_pages(self.runtime, share, belongings.RefusedMessage):
            with self.runtime.database.open() as tx:
                theirs += (row.id for row in rows if self._is_about(tx, row, instance_ids))
        return belongings.of_refusals(theirs)

    def _is_about(
        self, tx: Transaction, refusal: belongings.RefusedMessage, instance_ids: set[str]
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


def _exported(share: Share, row: dict[str, Any]) -> dict[str, Any]:
    text = LINK_TOKEN.sub(HIDDEN, msgspec.json.encode(row).decode())
    return {"table": share.name, "row": msgspec.json.decode(text)}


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
