"""What follows when a subject is changed or deleted."""

from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from ...db.transaction import Action, Transaction
from ...language.errors import StepwellError, did_you_mean
from ...language.fields import read_value
from ...language.jsondata import plain_object, shown
from ...store import instances, records
from ...store.rows import subject_key
from ...subjects.sources import KeptSource, MappedSource, Reader, Source, missing
from ..runtime import CAUSE, Runtime
from . import commands as c
from . import matching, operations


def watch(runtime: Runtime, source: MappedSource) -> Action:
    """Notice what sessions commit to a mapped class. Gives the function that stops it."""

    def changed(subject_id: str) -> None:
        with runtime.database.open() as tx:
            matching.wake_waiters(
                runtime, tx, c.SUBJECT_CHANGED, subject_key(source.name, subject_id)
            )

    def deleted(subject_id: str, by: str | None) -> None:
        with runtime.database.open() as tx, Reader(runtime.database) as reader:
            if source.load(reader, subject_id) is None:  # a savepoint may have undone it
                _cancel_instances(runtime, tx, source.name, subject_id, by)

    return source.mapped.watch(
        lambda subject_id: partial(changed, subject_id),
        lambda subject_id: partial(deleted, subject_id, CAUSE.get().instance_id),
    )


def checked_fields(runtime: Runtime, source: Source, fields: Any) -> dict[str, Any]:
    given = plain_object(fields, "fields", "invalid_value", runtime.settings.max_payload_bytes)
    for name, value in given.items():
        field = source.fields.get(name)
        if field is None:
            hint = did_you_mean(name, source.fields)
            raise StepwellError("unknown_field", f'"{source.name}" has no field "{name}"{hint}')
        read = read_value(field, value, ZoneInfo(runtime.settings.timezone))
        options = [str(option) for option in field.options or ()]
        if value is not None and (read is None or (options and str(read) not in options)):
            wanted = f"one of {', '.join(options)}" if options else f"of the type {field.type}"
            raise StepwellError("invalid_value", f"{name} must be {wanted}, not {shown(value)}")
        if field.type == "integer" and isinstance(value, str):
            given[name] = read  # a lookup searches the stored text
        elif field.type == "decimal" and isinstance(fields[name], Decimal):
            given[name] = format(fields[name], "f")  # a JSON number that was written 19.90
    return given


def put(
    runtime: Runtime,
    tx: Transaction,
    source: KeptSource,
    record_id: str,
    fields: Mapping[str, Any],
    owner: str,
    *,
    may_move: bool,
) -> None:
    """Merge fields into a kept record, creating it if need be."""
    given = checked_fields(runtime, source, fields)
    row = records.lock(tx, source.name, record_id, owner)
    if not may_move and row.owner != owner:
        raise missing(source.name, record_id)
    records.save(tx, source.name, record_id, owner or row.owner, row.fields | given)
    if row.fields | given != row.fields:
        matching.wake_waiters_on_commit(
            runtime, tx, c.SUBJECT_CHANGED, subject_key(source.name, record_id)
        )


def delete(runtime: Runtime, tx: Transaction, source: KeptSource, record_id: str) -> None:
    records.remove(tx, source.name, record_id)
    _cancel_instances(runtime, tx, source.name, record_id, CAUSE.get().instance_id)


def _cancel_instances(
    runtime: Runtime, tx: Transaction, subject_type: str, subject_id: str, by: str | None
) -> None:
    """All but the instance whose own step did the deleting, which may go on to its end."""
    if runtime.settings.on_subject_deleted == "cancel":
        for row in instances.for_subject(tx, subject_type, subject_id):
            if not row.ended_at and row.id != by:
                operations.cancel_if_active(runtime, tx, row.id, "subject_deleted")
