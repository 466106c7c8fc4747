"""Approval rounds, their history and whom they ask.

A round is locked after the application's rows and before its instance.
"""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Select, Text, bindparam, case, delete, exists, func, insert, select, update

from ...db.rows import columns, each, first
from ...db.sql import NOW, Json, among, texts, upsert
from ...db.transaction import Transaction
from ...store.instances import ACTIVE
from ...store.tables import definitions, instances, versions
from .tables import approvals, asked_roles, asks, history

a, k, h, i = approvals.c, asks.c, history.c, instances.c


class StoredRound(NamedTuple):
    """A round's row, what it needs of its instance's, and the time at which both were read."""

    id: str
    instance_id: str
    node: str
    visit: int
    number: int
    owner: str
    title: str
    status: str
    ballot: dict[str, Any]  # a `Ballot`, as JSON
    created_at: datetime
    expires_at: datetime | None
    definition: str
    subject_type: str
    subject_id: str
    ended_at: datetime | None
    steps: int
    now: datetime


class StoredEntry(NamedTuple):
    """One line of a round's history."""

    approval_id: str
    user_id: str | None
    action: str
    comment: str | None
    at: datetime
    stage_number: int
    recipients: list[str]


# An instance past its deadline is over, whether or not the sweep has come by.
_ended_at = func.coalesce(i.ended_at, case((i.expires_at <= NOW, i.expires_at)))
_of_instance = {name: i[name] for name in ("definition", "subject_type", "subject_id", "steps")}
_COLUMNS = columns(StoredRound, approvals, **_of_instance, ended_at=_ended_at, now=NOW)
_ROUNDS = select(*_COLUMNS).join_from(approvals, instances)
_BY_ID = a.id == bindparam("approval")
_GET = _ROUNDS.where(_BY_ID)
_LISTED = _ROUNDS.where(among(a.id, texts("approvals"))).order_by(a.id)
_OF_INSTANCE = _ROUNDS.where(a.instance_id == bindparam("instance")).order_by(a.id)
_OF_VISIT = (
    select(a.id)
    .where(a.instance_id == bindparam("instance"))
    .where(a.node == bindparam("node"), a.visit == bindparam("visit"))
    .order_by(a.number)
)
# An update, since SQLite ignores FOR UPDATE and the caller's transaction may be a deferred one.
_LOCK = update(approvals).where(_BY_ID).values(status=a.status)
_UPDATE = update(approvals).where(_BY_ID)
_INSERT = insert(approvals).values(created_at=NOW)
_TITLE = (
    select(definitions.c.name)
    .join(versions, versions.c.definition_id == definitions.c.id)
    .where(versions.c.id == bindparam("version"))
)


def get(tx: Transaction, approval_id: str) -> StoredRound | None:
    return first(StoredRound, tx.run(_GET, approval=approval_id))


def lock(tx: Transaction, approval_id: str) -> StoredRound | None:
    """Reads once it has the lock, so that time spent waiting for it counts towards the expiry."""
    tx.atomic()
    tx.run(_LOCK, approval=approval_id)
    return get(tx, approval_id)


def listed(tx: Transaction, approval_ids: list[str]) -> list[StoredRound]:
    return each(StoredRound, tx.run(_LISTED, approvals=approval_ids))


def of_instance(tx: Transaction, instance_id: str) -> list[StoredRound]:
    return each(StoredRound, tx.run(_OF_INSTANCE, instance=instance_id))


def of_visit(tx: Transaction, instance_id: str, node: str, visit: int) -> list[str]:
    """The ids of a visit's rounds. Only the last can be open."""
    return list(tx.run(_OF_VISIT, instance=instance_id, node=node, visit=visit).scalars())


def title(tx: Transaction, version_id: str) -> str:
    return str(tx.run(_TITLE, version=version_id).scalar_one())


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_INSERT, **values)


def save(tx: Transaction, approval_id: str, status: str, ballot: object) -> None:
    tx.run(_UPDATE, approval=approval_id, status=status, ballot=ballot)


_NOTE = insert(history)
_HISTORY = (
    select(*columns(StoredEntry, history))
    .where(among(h.approval_id, texts("approvals")))
    .order_by(h.id)
)


def note(tx: Transaction, **values: Any) -> None:
    tx.run(_NOTE, **values)


def histories(tx: Transaction, approval_ids: list[str]) -> list[StoredEntry]:
    return each(StoredEntry, tx.run(_HISTORY, approvals=approval_ids))


_UNASK = delete(asks).where(k.approval_id == bindparam("approval"))
_ASK = insert(asks)
_KEEP_ROLE = upsert(asked_roles, lambda insert: insert.on_conflict_do_nothing())


def party(kind: Literal["user", "role", "not"], name: str, of: str = "approval") -> str:
    """The kind "not" marks a user whom the roles do not ask, such as one who has decided.

    `of` keeps forms in another part of the indexes, so that they cost approvals nothing.
    """
    return f"{kind}:{name}" if of == "approval" else f"{of}-{kind}:{name}"


def ask(
    tx: Transaction,
    approval_id: str,
    owner: str,
    of: str,
    *,
    users: Collection[str] = (),
    roles: Collection[str] = (),
    but: Collection[str] = (),
) -> None:
    """Replace whom a round asks: `users`, and the members of `roles` other than `but`."""
    parties = [party("user", user, of) for user in users]
    parties += [party("role", role, of) for role in roles]
    if roles:
        parties += [party("not", user) for user in but]
    tx.run(_UNASK, approval=approval_id)
    tx.run_many(_ASK, [{"approval_id": approval_id, "party": p, "owner": owner} for p in parties])
    # In order, so that two transactions that bring the same new roles cannot deadlock.
    tx.run_many(_KEEP_ROLE(tx.dialect), [{"owner": owner, "role": r} for r in sorted(roles)])


@cache
def _roles(dialect: str, of_one_owner: bool) -> Select[Any]:
    """A row for each role, since thousands of rows cost more to fetch than all the rest."""
    r = asked_roles.c
    gather = func.json_agg if dialect == "postgresql" else func.json_group_array
    query = select(r.role, gather(r.owner).cast(Json()).label("owners")).group_by(r.role)
    return query.where(r.owner == bindparam("owner")) if of_one_owner else query


def roles(tx: Transaction, owner: str | None) -> dict[str, list[str]]:
    """Each role that has been asked, with the list of owners for whom."""
    found = tx.run(_roles(tx.dialect, owner is not None), owner=owner)
    return {row.role: row.owners for row in found}


@cache
def _asking(owners: Literal["all", "one", "many"]) -> Select[Any]:
    passed = asks.alias()
    # Scalar subqueries, so that the plan is a walk along one index that stops at the limit.
    is_live = (
        select(ACTIVE & (a.expires_at.is_(None) | (a.expires_at > NOW)))
        .join_from(approvals, instances)
        .where(a.id == k.approval_id)
        .scalar_subquery()
    )
    is_passed = exists().where(
        passed.c.approval_id == k.approval_id, passed.c.party == bindparam("passed", type_=Text)
    )
    query = select(k.approval_id).where(
        k.party == bindparam("party"), k.approval_id > bindparam("after"), ~is_passed, is_live
    )
    if owners == "one":
        query = query.where(k.owner == bindparam("owner"))
    elif owners == "many":
        query = query.where(k.owner.bool_op("IN")(texts("owners")))
    return query.order_by(k.approval_id).limit(bindparam("limit"))


_FEW_OWNERS = 8


def asking(
    tx: Transaction, asked: str, owners: list[str] | None, user: str, after: str, limit: int
) -> list[str]:
    """Live rounds that ask this party, the first `limit` after `after` among them."""
    values = {"party": asked, "passed": party("not", user), "after": after, "limit": limit}
    if owners is None:
        return list(tx.run(_asking("all"), **values).scalars())
    if len(owners) > _FEW_OWNERS:
        return list(tx.run(_asking("many"), owners=owners, **values).scalars())
    query = _asking("one")
    return [found for owner in owners for found in tx.run(query, owner=owner, **values).scalars()]
