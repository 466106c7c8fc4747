"""What a form asks and what it was given. Whom it asks, and its status, are its round's."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select, update

from ...db.rows import columns, each
from ...db.sql import among, texts
from ...db.transaction import Transaction
from .tables import forms


class StoredForm(NamedTuple):
    id: str
    name: str | None
    schema: dict[str, Any]
    prefilled: dict[str, Any]
    data: dict[str, Any] | None
    user_id: str | None
    submitted_at: datetime | None


_INSERT = insert(forms)
_LISTED = select(*columns(StoredForm, forms)).where(among(forms.c.id, texts("forms")))
_FILL = update(forms).where(forms.c.id == bindparam("form"))


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_INSERT, **values)


def listed(tx: Transaction, form_ids: list[str]) -> dict[str, StoredForm]:
    return {form.id: form for form in each(StoredForm, tx.run(_LISTED, forms=form_ids))}


def get(tx: Transaction, form_id: str) -> StoredForm:
    return listed(tx, [form_id])[form_id]


def fill(tx: Transaction, form_id: str, data: dict[str, Any], user: str, at: datetime) -> None:
    tx.run(_FILL, form=form_id, data=data, user_id=user, submitted_at=at)
