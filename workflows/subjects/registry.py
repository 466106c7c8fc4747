"""The registered subject types and the owner type."""

import re
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from ..language.arguments import identifier
from ..language.errors import StepwellError, did_you_mean
from ..language.fields import Field, declare_fields
from .mapped import as_model
from .sources import AdaptedSource, KeptSource, MappedSource, Reader, Source, Subject, missing

_TYPE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")
OWNER_TYPE = "@owner"
GONE = ("subject_missing", "owner_mismatch")  # the codes for a subject that an instance has lost


def make_source(
    name: str, model: Any, fields: Mapping[str, str | Field], owner: str | None, zone: str
) -> Source:
    declared = declare_fields(fields)
    if model is None:
        if owner is not None or any(field.path for field in declared.values()):
            raise StepwellError(
                "invalid_subject_type",
                f'stepwell keeps the records of "{name}", so they have no paths,'
                " and `put` gives each its owner",
            )
        return KeptSource(name, declared, ZoneInfo(zone))
    if mapped := as_model(model):
        return MappedSource(name, declared, owner, mapped)
    return AdaptedSource(name, declared, owner, model)


class Subjects:
    def __init__(self) -> None:
        self.types: dict[str, Source] = {}
        self.owners: Source | None = None
        self.shared: set[str] = set()  # types with no owner whose records every owner may use

    def add(self, source: Source, *, shared: bool = False) -> None:
        if not _TYPE_NAME.fullmatch(identifier(source.name, "a subject type")):
            raise StepwellError(
                "invalid_subject_type",
                f"{source.name!r} must be 1 to 100 letters, digits, dots, hyphens or underscores",
            )
        if source.name in self.types:
            raise StepwellError("invalid_subject_type", f'"{source.name}" is already registered')
        if shared and source.has_owner:
            raise StepwellError(
                "invalid_subject_type",
                f'each record of "{source.name}" has an owner, so the type cannot be shared;'
                " shared=True is for a model or an adapter without owner=",
            )
        self.types[source.name] = source
        if shared:
            self.shared.add(source.name)

    def is_private(self, subject_type: str) -> bool:
        """Whether its records are the application's own: they have no owner, and are not shared."""
        source = self.types.get(subject_type)
        return source is not None and not source.has_owner and subject_type not in self.shared

    def refuse_if_private(self, subject_type: str, owner: str | None) -> None:
        """For a record that `owner` chose, or that its graph would use. Call it before loading."""
        if owner and self.is_private(subject_type):
            raise StepwellError(
                "subject_not_shared",
                f'the records of "{subject_type}" have no owner, so "{owner}" may not use them;'
                " the application must register the type with owner= or shared=True",
            )

    def source(self, subject_type: object) -> Source:
        name = identifier(subject_type, "the subject's type")
        if name not in self.types:
            hint = (
                did_you_mean(name, self.types) if self.types else "; is STEPWELL_APP or --app set?"
            )
            raise StepwellError(
                "unknown_subject_type",
                f'no subject type "{name}" is registered{hint}',
            )
        return self.types[name]

    def find(self, reader: Reader, given: object, owner: str) -> Subject | None:
        """The subject that a caller passed, which must be `owner`'s if one is named."""
        if given is None:
            return None
        if isinstance(given, tuple | list) and len(given) == 2:
            source, subject_id = self.source(given[0]), identifier(given[1], "the subject's id")
            subject = source.load(reader, subject_id)
            if subject is None:
                raise missing(source.name, subject_id)
        else:
            name, subject_id = self._identify(given)
            subject = self.types[name].recognise(reader, subject_id, given)
        if owner and not self.belongs(subject, owner):
            raise StepwellError(
                "subject_owner_mismatch",
                f'{subject.type} "{subject.id}" does not belong to the owner "{owner}"',
                {"subject": [subject.type, subject.id]},
            )
        return subject

    def name(self, given: object) -> tuple[object, object]:
        """A subject's type and id, whether or not it still exists."""
        if isinstance(given, tuple | list) and len(given) == 2:
            return given[0], given[1]
        return self._identify(given)

    def load(self, reader: Reader, subject_type: str, subject_id: str, owner: str) -> Subject:
        """An instance's subject, which must still exist and still be that of its `owner`."""
        subject = self.source(subject_type).load(reader, subject_id)
        if subject is None:
            raise missing(subject_type, subject_id)
        if not self.belongs(subject, owner):
            message = f'{subject.type} "{subject.id}" now has another owner'
            raise StepwellError("owner_mismatch", message)
        return subject

    def load_unless_gone(
        self, reader: Reader, subject_type: str, subject_id: str, owner: str
    ) -> Subject | None:
        """As `load`, but None for one that is gone."""
        try:
            return self.load(reader, subject_type, subject_id, owner)
        except StepwellError as error:
            if error.code not in GONE:
                raise
        return None

    def load_owner(self, reader: Reader, owner: str) -> Subject | None:
        return self.owners.load(reader, owner) if owner and self.owners else None

    def belongs(self, subject: Subject, owner: str) -> bool:
        return subject.owner == owner or not self.types[subject.type].has_owner

    def _identify(self, record: object) -> tuple[str, str]:
        ids = {name: source.identify(record) for name, source in self.types.items()}
        found = [(name, record_id) for name, record_id in ids.items() if record_id is not None]
        if len(found) != 1:
            why = "is registered under several types" if found else "is of no registered type"
            raise StepwellError(
                "invalid_argument", f"subject {type(record).__name__} {why}; pass (type, id)"
            )
        return found[0]
