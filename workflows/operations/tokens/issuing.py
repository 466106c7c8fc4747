"""Making, checking and ending tokens, sign-in links and browser sessions."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from secrets import token_hex

from ...db.transaction import Transaction
from ...engine.audit import By
from ...language.errors import StepwellError
from ...language.jsondata import shown
from . import queries
from .identities import Identity
from .queries import Kind, TokenRow
from .roles import Role

_PREFIXES = {"token": "swt_", "link": "swl_", "session": "sws_"}


@dataclass(frozen=True)
class Token:
    """One that is not `in_directory` is a service's: `@wf.users` has never known its user."""

    id: str
    kind: Kind
    user: str
    owner: str | None
    role: Role
    label: str | None
    created_at: datetime
    expires_at: datetime | None
    in_directory: bool


@dataclass(frozen=True)
class NewToken(Token):
    secret: str = field(repr=False)


def view(row: TokenRow) -> Token:
    owner, role, known = row.owner or None, Role(row.role), bool(row.in_directory)
    return Token(
        row.id, row.kind, row.user_id, owner, role, row.label, row.created_at, row.expires_at, known
    )


def create(
    tx: Transaction,
    kind: Kind,
    who: Identity,
    label: str | None,
    life: timedelta | None,
    by: By,
    *,
    in_directory: bool,
) -> NewToken:
    made = _add(tx, kind, who, in_directory, label, tx.now() + life if life else None)
    _record(tx, by, "token.created", made)
    return made


def revoke(tx: Transaction, token_id: str, tenant: str | None, by: By) -> None:
    row = queries.get(tx, token_id)
    if row is None or tenant not in (None, row.owner) or not queries.drop(tx, token_id):
        raise _unknown(token_id)
    _record(tx, by, "token.revoked", view(row))


def confirm(tx: Transaction, token_id: str, tenant: str | None, by: By) -> None:
    row = queries.get(tx, token_id)
    if row is None or tenant not in (None, row.owner):
        raise _unknown(token_id)
    if not queries.confirm(tx, token_id):
        message = f"@wf.users has known {shown(row.user_id)}, so the token is not a service's"
        raise StepwellError("invalid_argument", message)
    _record(tx, by, "token.confirmed", view(row))


def _unknown(token_id: str) -> StepwellError:
    return StepwellError("unknown_token", f"there is no token with the id {shown(token_id)}")


def find(tx: Transaction, secret: str) -> Token | None:
    row = queries.valid(tx, _digest(secret))
    return view(row) if row else None


def open_session(tx: Transaction, secret: str, life: timedelta) -> NewToken:
    """A link is used up. A token's session ends with the token."""
    row = queries.valid(tx, _digest(secret))
    if (
        row is None
        or row.kind == "session"
        or (row.kind == "link" and not queries.drop(tx, row.id))
    ):
        raise StepwellError(
            "invalid_token", "the token is unknown, expired or revoked, or the link has been used"
        )
    until, who, known = tx.now() + life, identity(view(row)), bool(row.in_directory)
    if row.kind == "link":
        return _add(tx, "session", who, known, row.label, until)
    until = min(until, row.expires_at or until)
    return _add(tx, "session", who, known, row.label, until, row.id)


def close_session(tx: Transaction, secret: str) -> None:
    row = queries.valid(tx, _digest(secret))
    if row and row.kind == "session":
        queries.drop(tx, row.id)


def _add(
    tx: Transaction,
    kind: Kind,
    who: Identity,
    in_directory: bool,
    label: str | None,
    expires_at: datetime | None,
    parent_id: str | None = None,
) -> NewToken:
    secret = _PREFIXES[kind] + token_hex(24)
    row = queries.add(
        tx,
        digest=_digest(secret),
        kind=kind,
        parent_id=parent_id,
        user_id=who.user,
        owner=who.owner or "",
        role=who.role.value,
        label=label,
        expires_at=expires_at,
        in_directory=in_directory,
    )
    return NewToken(**vars(view(row)), secret=secret)


def _record(tx: Transaction, by: By, action: str, token: Token) -> None:
    about = {"token": token.id, "kind": token.kind, "holder": token.user, "role": token.role.value}
    by.record(tx, action, token.owner or "", None, None, **about)


def identity(token: Token) -> Identity:
    return Identity(token.user, owner=token.owner, role=token.role)


def _digest(secret: str) -> str:
    """A secret has 192 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
