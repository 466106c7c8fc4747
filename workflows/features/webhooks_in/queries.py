"""The addresses of incoming webhooks, and receipts for the signed content that they took."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    Text,
    bindparam,
    delete,
    select,
    type_coerce,
    update,
)

from ...db.rows import columns, each, first, one
from ...db.sql import NOW, Confidential, among, upsert
from ...db.transaction import Transaction
from ...store.definitions import DEFINITION_COLUMNS, DefinitionRow
from ...store.tables import definitions, versions
from .tables import hooks, receipts

h, r, d = hooks.c, receipts.c, definitions.c


class StoredHook(NamedTuple):
    """Its address and secrets are still encrypted. `now` is when it was read."""

    owner: str
    definition: str
    endpoint: str
    id: str
    verifier: str
    secret: str | None
    old_secret: str | None
    old_until: datetime | None
    address: str | None
    now: datetime


_HOOK = columns(StoredHook, hooks, now=NOW)
_PLACED = (
    (h.owner == bindparam("of_owner"))
    & (h.definition == bindparam("of_definition"))
    & (h.endpoint == bindparam("of_endpoint"))
)
_AT = select(*_HOOK).where(h.id.in_([bindparam(n, type_=Confidential()) for n in ("digest", "id")]))
_OF = select(*_HOOK).where(_PLACED)
_CREATE = upsert(
    hooks,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(hooks.primary_key), set_={"verifier": h.verifier}
    ).returning(*_HOOK),
)
_CHANGE = update(hooks).where(_PLACED).returning(*_HOOK)
_LOCK = _CHANGE.values(verifier=h.verifier)
_MAY_HAVE_ENDPOINT = (
    select(*DEFINITION_COLUMNS)
    .where(d.owner == bindparam("owner"), d.status == "active")
    .where(d.trigger_event.is_(None), d.next_slot_at.is_(None))
    .where(
        select(type_coerce(versions.c.graph, Text).contains('"endpoint":'))
        .where(versions.c.id == d.version_id)
        .scalar_subquery()
    )
)

_LOCK_RECEIPT = upsert(
    receipts,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[r.digest], set_={"result_id": r.result_id}
    ).returning(r.result_id, r.expires_at, NOW.label("now")),
)
_KEEP_RECEIPT = update(receipts).where(r.digest == bindparam("receipt"))
_DROP_RECEIPT = delete(receipts).where(r.digest == bindparam("receipt"))
_EXPIRED = select(r.digest).where(r.expires_at <= NOW).order_by(r.expires_at).limit(10)
_DROP_EXPIRED = delete(receipts).where(
    among(r.digest, _EXPIRED.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
)


def at(tx: Transaction, address: str) -> StoredHook | None:
    return first(StoredHook, tx.run(_AT, digest=digest_of(address), id=address))


def digest_of(address: str) -> str:
    """It has another length than an address, so it cannot be sent as one."""
    return hashlib.sha256(address.encode()).hexdigest()


def of(tx: Transaction, owner: str, definition: str, endpoint: str) -> StoredHook | None:
    return first(
        StoredHook, tx.run(_OF, of_owner=owner, of_definition=definition, of_endpoint=endpoint)
    )


def create(tx: Transaction, **values: str) -> StoredHook:
    """Gives the other's row if someone made one meanwhile."""
    tx.atomic()
    return one(StoredHook, tx.run(_CREATE(tx.dialect), **values))


def lock(tx: Transaction, hook: StoredHook) -> StoredHook:
    tx.atomic()
    return one(StoredHook, tx.run(_LOCK, **_place(hook)))


def change(tx: Transaction, hook: StoredHook, **values: Any) -> StoredHook:
    return one(StoredHook, tx.run(_CHANGE, **_place(hook), **values))


def may_have_endpoint(tx: Transaction, owner: str) -> list[DefinitionRow]:
    """The owner's active definitions in whose graph the key "endpoint" occurs at all."""
    return each(DefinitionRow, tx.run(_MAY_HAVE_ENDPOINT, owner=owner))


def lock_receipt(tx: Transaction, digest: str) -> str | None:
    """What this content led to before. A twin waits here, before it locks anything else."""
    tx.atomic()
    row = tx.run(_LOCK_RECEIPT(tx.dialect), digest=digest).one()
    return None if row.expires_at and row.expires_at <= row.now else row.result_id


def keep_receipt(tx: Transaction, digest: str, result_id: str, expires_at: datetime | None) -> None:
    """Each new receipt clears out a few expired ones."""
    tx.run(_KEEP_RECEIPT, receipt=digest, result_id=result_id, expires_at=expires_at)
    tx.run(_DROP_EXPIRED)


def drop_receipt(tx: Transaction, digest: str) -> None:
    tx.run(_DROP_RECEIPT, receipt=digest)


def _place(hook: StoredHook) -> dict[str, str]:
    return {"of_owner": hook.owner, "of_definition": hook.definition, "of_endpoint": hook.endpoint}
