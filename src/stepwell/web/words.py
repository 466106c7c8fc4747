"""What someone who is asked gets to read, as plain text: on a link's page and in the inbox."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.state import operations
from stepwell.workflows.features.people.directory import Directory
from stepwell.workflows.language.fields import Field, read_value
from stepwell.workflows.language.jsondata import HIDDEN
from stepwell.workflows.language.redaction import is_secret, scrub_data
from stepwell.workflows.subjects.sources import Reader

MAX_VALUE = 10_000  # characters shown of one field


@dataclass(frozen=True, slots=True)
class Fact:
    label: str
    value: str | None


@dataclass(frozen=True, slots=True)
class Shown:
    """The subject as text. Nothing else that a person reads can change while they answer."""

    subject: str | None
    fields: list[Fact] | None  # None too once the subject is gone
    digest: str  # of `fields`


class Words:
    """Writes values as the asking graph reads them: for its owner and in its time zone."""

    def __init__(self, runtime: Runtime, tx: Transaction, instance_id: str) -> None:
        origin = operations.find(tx, instance_id, None).origin
        self._program = runtime.program(tx, origin.version_id)
        self._runtime, self._graph, self._owner = runtime, self._program.graph, origin.owner
        self._subject = origin.subject_type, origin.subject_id
        self._input, self.starter = origin.input, origin.starter

    def name(self, user_id: str) -> str:
        user = self._runtime.feature(Directory).user(user_id, self._owner)
        return (user and user.name) or user_id

    def moment(self, instant: datetime) -> str:
        local = instant.astimezone(self._graph.zone)
        return f"{_day(local)}, {local:%H:%M %Z}"

    def shown(self, tx: Transaction) -> Shown:
        kind, subject_id = self._subject
        fields = self._fields(tx) if kind else None
        text = json.dumps(fields and [(each.label, each.value) for each in fields])
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        return Shown(f"{label(kind)} {subject_id}" if kind else None, fields, digest)

    def _fields(self, tx: Transaction) -> list[Fact] | None:
        """None once the subject is deleted, or is no longer the owner's to read."""
        if self._program.owner and self._runtime.subjects.is_private(self._subject[0]):
            return None
        with Reader(self._runtime.database, tx) as reader:
            subject = self._runtime.subjects.load_unless_gone(reader, *self._subject, self._owner)
            if subject is None:
                return None
            return self._facts({name: subject.raw(name) for name in subject.fields}, subject.fields)

    def input(self) -> list[Fact]:
        declared = {name: each.field for name, each in self._graph.inputs.items()}
        return self._facts(dict.fromkeys(declared) | self._input, declared)

    def _facts(self, raw: Mapping[str, object], declared: Mapping[str, Field]) -> list[Fact]:
        return [self._fact(name, declared.get(name), value) for name, value in raw.items()]

    def _fact(self, name: str, field: Field | None, raw: object) -> Fact:
        value = read_value(field, raw, self._graph.zone) if field else raw
        if value is None:
            text = ""
        elif is_secret(name) and not isinstance(value, bool):
            text = HIDDEN
        else:
            text = self.name(str(value)) if field and field.type == "party" else self._text(value)
        if len(text) > MAX_VALUE:
            text = f"{text[:MAX_VALUE]}… ({len(text) - MAX_VALUE:,} more characters)"
        return Fact((field and field.label) or label(name), text or None)

    def _text(self, value: object) -> str:
        match value:
            case bool():
                return "Yes" if value else "No"
            case datetime() if value.tzinfo:
                return self.moment(value)
            case date():
                return _day(value)
            case Decimal():
                return f"{value:f}"
            case list():
                return ", ".join(map(self._text, value))
            case dict():
                return json.dumps(scrub_data(value), ensure_ascii=False, indent=2, default=str)
        return str(value)


def label(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def _day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"
