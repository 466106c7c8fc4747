"""The subjects and owners whose fields stepwell keeps itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Text, bindparam, delete, or_, select, type_coerce, update

from ..db.rows import columns, each, first, one
from ..db.sql import upsert
from ..db.transaction import Transaction
from ..language.values import as_plain_number
from .tables import records

r = records.c


class RecordRow(NamedTuple):
    id: str
    owner: str
    fields: dict[str, Any]


_COLUMNS = columns(RecordRow, records)
_KEYED = (r.type == bindparam("record_type")) & (r.id == bindparam("record_id"))
_GET = select(*_COLUMNS).where(_KEYED)
_LOCK = upsert(
    records,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(records.primary_key), set_={"owner": r.owner}
    ).returning(*_COLUMNS),
)
_SAVE = update(records).where(_KEYED)


def get(tx: Transaction, record_type: str, record_id: str) -> RecordRow | None:
    return first(RecordRow, tx.run(_GET, record_type=record_type, record_id=record_id))


def lock(tx: Transaction, record_type: str, record_id: str, owner: str) -> RecordRow:
    """Lock the record, creating an empty one for `owner` if there is none."""
    tx.atomic()
    return one(
        RecordRow, tx.run(_LOCK(tx.dialect), type=record_type, id=record_id, owner=owner, fields={})
    )


def save(
    tx: Transaction, record_type: str, record_id: str, owner: str, fields: dict[str, Any]
) -> None:
    tx.run(_SAVE, record_type=record_type, record_id=record_id, owner=owner, fields=fields)


def remove(tx: Transaction, record_type: str, record_id: str) -> None:
    tx.atomic()
    tx.run(delete(records).where(_KEYED), record_type=record_type, record_id=record_id)


def page(
    tx: Transaction, record_type: str, owner: str, after: str | None, limit: int
) -> list[RecordRow]:
    """In key order; of every owner when `owner` is ""."""
    query = select(*_COLUMNS).where(r.type == record_type, r.id > (after or ""))
    if owner:
        query = query.where(r.owner == owner)
    return each(RecordRow, tx.search(query.order_by(r.id).limit(limit)))


def ids_with(
    tx: Transaction,
    record_type: str,
    owner: str,
    name: str,
    value: str,
    after: str | None,
    limit: int,
) -> Sequence[str]:
    """In key order; of every owner when `owner` is "". It reads all the owner's records."""
    stored, quoted = type_coerce(r.fields, Text), msgspec.json.encode(value).decode()
    numbers = [value + end for end in ",}."] if as_plain_number(value) is not None else []
    holds = or_(
        *(stored.contains(f'"{name}":{each}', autoescape=True) for each in [quoted, *numbers])
    )
    query = select(r.id).where(r.type == record_type, r.id > (after or ""), holds)
    if owner:
        query = query.where(r.owner == owner)
    return tx.search(query.order_by(r.id).limit(limit)).scalars().all()
