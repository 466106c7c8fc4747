"""The answers to HTTP requests that came with an idempotency key."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Column, Integer, Table, Text, delete, select, update

from ..db.rows import columns, first
from ..db.sql import NOW, Confidential, Instant, upsert
from ..db.transaction import Transaction
from . import keys
from .tables import index, metadata, required

KEPT = timedelta(hours=24)

answers = Table(
    "stepwell_answers",
    metadata,
    Column("digest", Text, primary_key=True),  # of the caller and the key
    required("request"),  # a digest
    required("whose"),  # a digest of the caller's owner
    Column("status", Integer),  # None until the request has been carried out
    Column("body", Confidential),  # None again after an erasure
    required("created_at", Instant),
)
a = answers.c
index("answers_age", a.created_at)


class AnswerRow(NamedTuple):
    request: str
    status: int | None
    body: str | None


_ANSWERS = select(*columns(AnswerRow, answers))
_CLAIM = upsert(
    answers,
    lambda insert: insert.values(created_at=NOW).on_conflict_do_nothing().returning(a.digest),
)


def claim(tx: Transaction, digest: str, request: str, owner: str) -> AnswerRow | None:
    """None if the key is now this request's; else the row of the request that has it."""
    drop_old(tx)
    values = {"digest": digest, "request": request, "whose": keys.digest(owner)}
    while not tx.run(_CLAIM(tx.dialect), **values).all():
        if holder := first(AnswerRow, tx.run(_ANSWERS.where(a.digest == digest))):
            return holder
    return None


def drop_old(tx: Transaction) -> None:
    tx.run(delete(answers).where(a.created_at < tx.now() - KEPT))


def keep(tx: Transaction, digest: str, status: int, body: str) -> None:
    tx.run(update(answers).where(a.digest == digest).values(status=status, body=body))


def release(tx: Transaction, digest: str) -> None:
    tx.run(delete(answers).where(a.digest == digest))


def blank(tx: Transaction, owner: str) -> None:
    """Every answer that could quote this owner's data, or for "" anyone's. The keys stay taken."""
    readers = [a.whose.in_([keys.digest(owner), keys.digest("")])] if owner else []
    tx.run(update(answers).where(a.body.is_not(None), *readers).values(body=None))
