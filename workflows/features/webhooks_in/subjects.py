"""Finding a delivery's subject by the value of a field."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.fields import Field, read_value
from ...language.jsondata import shown
from ...language.values import as_integer, as_plain_number, as_text
from ...store import records
from ...subjects import lookups
from ...subjects.sources import KeptSource, MappedSource, Reader, Source, Subject

MAX_TESTED = 2000
_MAX_VALUE = 1000
_PAGE = 200


def look_up(
    runtime: Runtime, reader: Reader, subject_type: str, name: str, value: object, owner: str
) -> Subject:
    """The owner's first record, in key order, whose field equals `value`; anyone's for no owner."""
    source, zone = runtime.subjects.source(subject_type), ZoneInfo(runtime.settings.timezone)
    runtime.subjects.refuse_if_private(subject_type, owner)
    if name not in source.fields:
        raise StepwellError("unknown_field", f'{subject_type} no longer has the field "{name}"')
    field = source.fields[name]
    wanted = _wanted(field, value, zone)
    if wanted is not None:
        with runtime.acting_for(owner), runtime.database.explaining(host_code=True):
            candidates = _candidates(source, reader, name, wanted, owner)
            for record_id, loaded in islice(candidates, MAX_TESTED):
                subject = loaded or source.load(reader, record_id)
                if subject is None or (owner and not runtime.subjects.belongs(subject, owner)):
                    continue
                if _typed(field, subject.raw(name), zone) == wanted:
                    return subject
            if next(candidates, None):
                raise StepwellError(
                    "subject_lookup_too_wide",
                    f"none of the first {MAX_TESTED} records of {subject_type} matches, and the"
                    f' database cannot search "{name}"; look up by a column',
                )
    raise StepwellError(
        "subject_missing", f"there is no {subject_type} whose {name} is {shown(value)}"
    )


def _wanted(field: Field, value: object, zone: ZoneInfo) -> Any:
    """The payload's value as the field's type, or None if no record can match."""
    if not 0 < len(as_text(value) or "") <= _MAX_VALUE:
        return None
    if field.type in ("integer", "decimal") and as_plain_number(value) is None:
        return None
    return as_integer(value) if field.type == "integer" else _typed(field, value, zone)


def _typed(field: Field, raw: object, zone: ZoneInfo) -> Any:
    value = read_value(field, raw, zone)
    return as_text(value) if field.type == "party" else value


def _candidates(
    source: Source, reader: Reader, name: str, wanted: Any, owner: str
) -> Iterator[tuple[str, Subject | None]]:
    """Ids in key order, each with its record if that came too. They include every match."""
    field, after = source.fields[name], None
    while True:
        page: dict[str, Subject | None]
        if isinstance(source, MappedSource):
            equal = [(field.path or name, wanted)]
            equal += [(source.owner_path, owner)] if owner and source.owner_path else []
            model = source.mapped.model
            page = dict.fromkeys(lookups.mapped_ids(reader.session, model, equal, after, _PAGE))
        elif isinstance(source, KeptSource) and type(wanted) in (str, int):
            with reader.transaction() as tx:
                ids = records.ids_with(tx, source.name, owner, name, str(wanted), after, _PAGE)
            page = dict.fromkeys(ids)
        else:
            page = dict(source.page(reader, owner, None, after, _PAGE))
        yield from page.items()
        if len(page) < _PAGE:
            return
        after = next(reversed(page))
