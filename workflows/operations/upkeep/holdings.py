"""All that is held on one owner or subject: finding it, counting it and exporting it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from sqlalchemy import Row

from ...db.sql import listed
from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import HIDDEN, parse
from ...language.secret_names import LINK_TOKEN
from ...store import belongings, caused, derived, history, records
from ...store.rows import subject_key
from ...store.shares import BATCH, Share
from . import copies
from .batches import chunks, pages
from .encryption import opened
from .spread import Spread

AT_ONCE = 100  # instances


class Found(NamedTuple):
    """What goes whole."""

    instances: list[str]  # each after the one through which it was found
    events: list[str]  # those that the instances emitted about no subject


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
        unrecorded = self._started_without_provenance
        with self.runtime.database.open() as tx:
            while page := history.ids(tx, equal, after=next(reversed(found), None), limit=BATCH):
                found |= dict.fromkeys(page)
                if len(page) < BATCH:
                    break
            level = list(found) if self.subject else []  # an owner's children are that owner's
            while level:
                level = self._heirs(tx, level, found, informed=True)
            started, emitted = self._given(tx)
            started += unrecorded
            level = list(found) if self.subject else []
            while level or started:
                for some in chunks(level, BATCH):
                    more = caused.by_emit_steps(tx, some)
                    started += more[0]
                    emitted += more[1]
                rows = [
                    r for some in chunks(started, BATCH) for r in caused.instances_by_id(tx, some)
                ]
                level = [
                    row.id for row in rows if row.id not in found and self._is_only_for(tx, row)
                ]
                found |= dict.fromkeys(level)
                started, heirs = [], level
                while heirs := self._heirs(tx, heirs, found, informed=False):
                    level = level + heirs
            events = [r for some in chunks(emitted, BATCH) for r in caused.events_by_id(tx, some)]
        theirs = (each for each in events if not (each.subject or each.target_id))
        return Found(list(found), [each.id for each in theirs if each.payload and self._owns(each)])

    def _heirs(
        self, tx: Transaction, ids: Sequence[str], found: dict[str, None], *, informed: bool
    ) -> list[str]:
        """Those that are new to `found`, which gains them."""
        owner = self.owner if informed or self.confined else ""
        heirs = (
            belongings.heirs(tx, some, owner, informed=informed) for some in chunks(ids, BATCH)
        )
        fresh = [each for some in heirs for each in some if each not in found]
        found |= dict.fromkeys(fresh)
        return fresh

    def _given(self, tx: Transaction) -> tuple[list[str], list[str]]:
        """The ids of the instances and events whose provenance says that they have the data."""
        return caused.given(tx, subject_key(*self.subject) if self.subject else "", self.owner)

    def _is_only_for(self, tx: Transaction, row: Row[Any]) -> bool:
        """Whether a caused instance is nobody else's work. A burst may have gathered others'."""
        if row.subject_id or not self._owns(row) or row.trigger.get("payload") == {}:
            return False
        return not (caused.graph(tx, row.version_id) or {}).get("settings", {}).get("debounce")

    def _owns(self, row: Row[Any]) -> bool:
        """Whether a row with the data is its owner's, or no owner's and in reach."""
        if not row.owner:
            return not self.confined
        return bool(row.owner == self.owner if self.owner else row.source_owner is None)

    @cached_property
    def _started_without_provenance(self) -> list[str]:
        found: list[str] = []
        if self.subject:
            about = belongings.events_about(*self.subject, self.owner)
            for rows in pages(self.runtime, about, *about.table.c):
                with self.runtime.database.open() as tx:
                    found += (
                        each for row in rows if row.payload for each in caused.started_by(tx, row)
                    )
        return found

    def spread(self, found: Found) -> Spread:
        """Where the data has got to in what stays."""
        spread = Spread(self.runtime, graphs_stay=bool(self.subject))
        self.trace(found, spread)
        return spread

    def trace(self, found: Found, spread: Spread) -> None:
        events = list(found.events)
        if self.subject:  # an owner's own events reach no other's instances
            about = belongings.events_about(*self.subject, self.owner)
            events += (row.id for rows in pages(self.runtime, about) for row in rows)
        with self.runtime.database.open() as tx:
            given = self._given(tx)
        spread.add(found.instances, events, given)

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
        for rows in pages(self.runtime, share, *share.table.c):
            with self.runtime.database.open() as tx:
                theirs += (row.id for row in rows if self._is_about(tx, row, instance_ids))
        return Share(share.table, listed(share.table.c.id, theirs))

    def _is_about(self, tx: Transaction, refusal: Row[Any], instance_ids: set[str]) -> bool:
        """A message need not name its owner, which follows from its subject or its instance."""
        if self.owner and refusal.owner and (refusal.owner != self.owner or not self.subject):
            return bool(refusal.owner == self.owner)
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
