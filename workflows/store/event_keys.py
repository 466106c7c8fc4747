"""Stored events by their key at a payload path, so that a new wait need not read them all.

Waits write these rows, and only where they find many events. A `scope` is an event name, an owner,
a subject and a path. Each row also says that every event of its scope whose `committed_by` is in
(`since`, `through`] has a row. That stays true, because an event that the writer could not see
is matched later than any that it saw. The rows go with their events.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Text, bindparam, select, union_all

from ..db.sql import STAMP, Instant, among, fixed, texts, upsert
from ..db.transaction import Transaction
from .events import UNKNOWN, committed_after, named
from .keys import digest
from .rows import ANY_SUBJECT, Subscription
from .tables import event_keys, events

e, k = events.c, event_keys.c


class Gap(NamedTuple):
    """The events that lack a key, and the span that is whole once they have one."""

    scope: str
    events: dict[str, datetime]  # the `committed_by` of each id
    since: datetime
    through: datetime


_IN_SCOPE = k.scope == bindparam("scope")
_SPAN = (
    select(k.since, k.through)
    .where(_IN_SCOPE, k.through <= STAMP)  # or the clock has been set back
    .order_by(k.through.desc(), k.since.desc())
    .limit(fixed(1))
)
_OUTSIDE = {
    any_subject: union_all(
        *(
            select(e.id, e.committed_by).where(named(any_subject), span)
            for span in (
                (e.committed_by > bindparam("cursor")) & (e.committed_by <= bindparam("since")),
                *committed_after("through"),
            )
        )
    )
    for any_subject in (True, False)
}
_PARAMETERS = [
    *(bindparam(name, type_=Text) for name in ("scope", "correlation")),
    *(bindparam(name, type_=Instant()) for name in ("committed_by", "since", "through")),
]
_row = select(e.id, *_PARAMETERS).where(e.id == bindparam("event"))
_ADD = upsert(
    event_keys,
    lambda insert: insert.from_select(
        event_keys.c.keys(), _row.with_for_update(read=True, key_share=True)
    ).on_conflict_do_update(
        index_elements=list(event_keys.primary_key),
        set_={name: insert.excluded[name] for name in ("committed_by", "since", "through")},
    ),
)
_FIND = select(k.event_id).where(
    _IN_SCOPE, among(k.correlation, texts("keys")), k.committed_by > bindparam("cursor")
)


def gap(
    tx: Transaction, wanted: Subscription, path: str, started: datetime, cursor: datetime
) -> Gap:
    """What is missing for `find` to know every event since `cursor`."""
    scope = digest(wanted.name, wanted.owner, wanted.subject, path)
    spans = [span for span in tx.rows(_SPAN, scope=scope) if span.through >= cursor]
    since, through = spans[0] if spans else (cursor, cursor)
    found = tx.rows(
        _OUTSIDE[wanted.subject == ANY_SUBJECT],
        name=wanted.name,
        owner=wanted.owner,
        subject=wanted.subject,
        started=started,
        cursor=cursor,
        since=since,
        through=through,
    )
    matched = (event.committed_by for event in found if event.committed_by < UNKNOWN)
    return Gap(scope, dict(found), min(since, cursor), max([through, *matched]))


def fill(tx: Transaction, missing: Gap, keys: Mapping[str, str | None]) -> None:
    """`keys` is by event id. In the order of the ids, so that two writers cannot deadlock."""
    span = {"scope": missing.scope, "since": missing.since, "through": missing.through}
    rows = [
        {"event": event_id, "correlation": keys.get(event_id) or "", "committed_by": at, **span}
        for event_id, at in sorted(missing.events.items())
    ]
    if len(rows) > 1:
        tx.atomic()
    tx.for_each(_ADD(tx.dialect), rows)


def find(tx: Transaction, scope: str, keys: list[str], cursor: datetime) -> list[str]:
    return [row.event_id for row in tx.rows(_FIND, scope=scope, keys=keys, cursor=cursor)]
