"""Access tokens, sign-in links and browser sessions. Only a digest of each secret is kept."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from ...db.rows import columns, each, first, one
from ...db.sql import NOW, among
from ...db.transaction import Transaction
from ...store.keys import new_id
from .tables import tokens

t = tokens.c

Kind = Literal["token", "link", "session"]


class TokenRow(NamedTuple):
    id: str
    kind: Kind
    user_id: str
    owner: str
    role: str
    label: str | None
    created_at: datetime
    expires_at: datetime | None
    in_directory: bool | None


class Holder(NamedTuple):
    user_id: str
    owner: str


_COLUMNS = columns(TokenRow, tokens)
_parents = tokens.alias("parents")
_ADD = insert(tokens).values(created_at=NOW).returning(*_COLUMNS)
_VALID = select(*_COLUMNS).where(
    t.digest == bindparam("digest"),
    t.expires_at.is_(None) | (t.expires_at > NOW),
    t.parent_id.is_(None) | exists().where(_parents.c.id == t.parent_id),
)
_GET = select(*_COLUMNS).where(t.id == bindparam("id"))
_DROP = delete(tokens).where(t.id == bindparam("token")).returning(t.id)
_DROP_SESSIONS = delete(tokens).where(t.parent_id == bindparam("token"))
_UNKNOWN = t.in_directory.is_not(True)
_UNKNOWN_HOLDERS = (
    select(t.user_id, t.owner)
    .where(_UNKNOWN, t.expires_at.is_(None) | (t.expires_at > NOW))
    .distinct()
)
_HELD = select(t.id).where(_UNKNOWN, t.user_id == bindparam("holder"), t.owner == bindparam("of"))
_NOTE_KNOWN = (
    update(tokens)
    .where(among(t.id, _HELD.with_for_update(skip_locked=True).correlate(None).scalar_subquery()))
    .values(in_directory=True)
)
_UNCONFIRMED = (
    select(*_COLUMNS)
    .where(t.in_directory.is_(None), t.parent_id.is_(None))
    .where(t.expires_at.is_(None) | (t.expires_at > NOW))
    .order_by(t.id)
)
_CONFIRM = update(tokens).where(t.id == bindparam("token"), _UNKNOWN).values(in_directory=False)
_LAPSED = select(t.id).where(t.kind != "token", t.expires_at <= NOW).limit(10)
_DROP_LAPSED = delete(tokens).where(
    among(t.id, _LAPSED.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
)


def add(tx: Transaction, **values: Any) -> TokenRow:
    """Each new row clears out a few expired links and sessions."""
    tx.atomic()
    tx.run(_DROP_LAPSED)
    return one(TokenRow, tx.run(_ADD, id=new_id(), **values))


def valid(tx: Transaction, digest: str) -> TokenRow | None:
    """A session counts only while its token exists, so one opened during a revocation is void."""
    return first(TokenRow, tx.run(_VALID, digest=digest))


def get(tx: Transaction, token_id: str) -> TokenRow | None:
    return first(TokenRow, tx.run(_GET, id=token_id))


def find(tx: Transaction, owner: str, user_id: str) -> list[TokenRow]:
    """Newest first, without the sessions that belong to a token. "" matches all."""
    given = {"owner": owner, "user_id": user_id}
    query = select(*_COLUMNS).where(
        t.parent_id.is_(None),
        (t.kind == "token") | (t.expires_at > NOW),
        *(t[name] == value for name, value in given.items() if value),
    )
    return each(TokenRow, tx.search(query.order_by(t.id.desc())))


def unknown_holders(tx: Transaction) -> list[Holder]:
    """Of each valid token whose user no directory has known yet."""
    return each(Holder, tx.run(_UNKNOWN_HOLDERS))


def note_known(tx: Transaction, user_id: str, owner: str) -> None:
    """For all that the user holds. It waits for no row; a locked one is noted at its next use."""
    tx.run(_NOTE_KNOWN, holder=user_id, of=owner)


def unconfirmed(tx: Transaction) -> list[TokenRow]:
    """The valid ones that were made before tokens noted whether the directory knew their user."""
    return each(TokenRow, tx.run(_UNCONFIRMED))


def confirm(tx: Transaction, token_id: str) -> bool:
    """Note that it is a service's. False if the directory has known its user."""
    tx.atomic()
    return bool(tx.run(_CONFIRM, token=token_id).rowcount)


def drop(tx: Transaction, token_id: str) -> bool:
    """With its sessions. Of two callers at once, only one gets True."""
    tx.atomic()
    dropped = bool(tx.run(_DROP, token=token_id).all())
    tx.run(_DROP_SESSIONS, token=token_id)
    return dropped
