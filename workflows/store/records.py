"""The subjects and owners whose fields stepwell keeps itself."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, bindparam, delete, select, update

from ..db.sql import upsert
from ..db.transaction import Transaction
from .tables import records

r = records.c

_KEYED = (r.type == bindparam("record_type")) & (r.id == bindparam("record_id"))
_GET = select(records).where(_KEYED)
_LOCK = upsert(
    records,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(records.primary_key), set_={"owner": r.owner}
    ).returning(r.owner, r.fields),
)
_SAVE = update(records).where(_KEYED)


def get(tx: Transaction, record_type: str, record_id: str) -> Row[Any] | None:
    return tx.run(_GET, record_type=record_type, record_id=record_id).first()


def lock(tx: Transaction, record_type: str, record_id: str, owner: str) -> Row[Any]:
    """Lock the record, creating an empty one for `owner` if there is none."""
    tx.atomic()
    return tx.run(_LOCK(tx.dialect), type=record_type, id=record_id, owner=owner, fields={}).one()


def save(
    tx: Transaction, record_type: str, record_id: str, owner: str, fields: dict[str, Any]
) -> None:
    tx.run(_SAVE, record_type=record_type, record_id=record_id, owner=owner, fields=fields)


def remove(tx: Transaction, record_type: str, record_id: str) -> None:
    tx.atomic()
    tx.run(delete(records).where(_KEYED), record_type=record_type, record_id=record_id)


def page(
    tx: Transaction, record_type: str, owner: str, after: str | None, limit: int
) -> Sequence[Row[Any]]:
    """In key order; of every owner when `owner` is ""."""
    query = select(records).where(r.type == record_type, r.id > (after or ""))
    if owner:
        query = query.where(r.owner == owner)
    return tx.search(query.order_by(r.id).limit(limit)).all()
