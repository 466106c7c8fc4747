"""All that is held on one owner or subject: finding it, counting it and exporting it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import Row

from ..approvals.links import PATH
from ..engine.runtime import Runtime
from ..language.errors import StepwellError
from ..language.jsondata import parse
from ..store import belongings, derived, history, records
from ..store.shares import BATCH, Share
from ..store.sql import listed
from ..store.transaction import Transaction
from .batches import chunks, pages

AT_ONCE = 100  # instances

# Whoever has an approval link can decide with it.
_LINK = re.compile(rf"(?<={PATH}/)[\w-]+\.[0-9a-f]{{32}}")


@dataclass(frozen=True, slots=True)
class Holdings:
    """With both an owner and a subject, what that owner has on the subject."""

    runtime: Runtime
    owner: str
    subject: tuple[str, str] | None
    confined: bool  # to rows that name the owner, as a tenant's calls are

    def instance_ids(self) -> list[str]:
        """Parents before their children."""
        equal = {"owner": self.owner} if self.owner else {}
        if self.subject:
            equal["subject_type"], equal["subject_id"] = self.subject
        found: dict[str, None] = {}
        with self.runtime.database.open() as tx:
            while page := history.ids(tx, equal, after=next(reversed(found), None), limit=BATCH):
                found |= dict.fromkeys(page)
                if len(page) < BATCH:
                    break
            level = list(found) if self.subject else []  # an owner's children are that owner's
            while level:
                heirs = (belongings.heirs(tx, some, self.owner) for some in chunks(level, BATCH))
                level = [each for some in heirs for each in some if each not in found]
                found |= dict.fromkeys(level)
        return list(found)

    def loose(self, instance_ids: Sequence[str]) -> list[Share]:
        """What hangs on no instance."""
        if self.subject:
            shares = belongings.of_subject(*self.subject, self.owner)
        else:
            shares = belongings.of_owner(self.owner)
        return [self._refusals(set(instance_ids)), *shares]

    def shares(self, instance_ids: Sequence[str]) -> Iterator[Share]:
        for some in chunks(instance_ids, AT_ONCE):
            for share in reversed(belongings.of_instances(some)):
                yield from share.with_dependants()
            yield belongings.outbox_of_instances(some)
        for share in self.loose(instance_ids):
            yield from belongings.loose_with_dependants(share)

    def count(self, instance_ids: Sequence[str]) -> dict[str, int]:
        counts: Counter[str] = Counter()
        with self.runtime.database.open() as tx:
            for share in self.shares(instance_ids):
                counts[share.name] += share.count(tx)
        return dict(+counts)

    def export(self) -> Iterator[dict[str, Any]]:
        for share in self.shares(self.instance_ids()):
            secret = belongings.SECRET_COLUMNS.get(share.table, set())
            columns = [column for column in share.table.c if column.name not in derived.NAMES]
            for rows in pages(self.runtime, share, *columns):
                for row in rows:
                    kept = {
                        name: each for name, each in row._asdict().items() if name not in secret
                    }
                    text = _LINK.sub("[redacted]", msgspec.json.encode(kept).decode())
                    yield {"table": share.name, "row": msgspec.json.decode(text)}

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
