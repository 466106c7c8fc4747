"""Stored events, the waits that subscribe to them, and each instance's inbox."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import product, starmap
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    ColumnElement,
    Insert,
    Select,
    Table,
    Text,
    bindparam,
    case,
    cast,
    delete,
    false,
    func,
    literal,
    select,
    true,
    union,
    union_all,
    update,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from ..db.rows import columns, each
from ..db.sql import STAMP, Instant, Json, among, fixed, from_floor, texts, upsert
from ..db.transaction import Transaction
from ..language.correlation import MAX_PATH
from . import keys
from .rows import ANY_SUBJECT, Subscription
from .tables import UNKEYED, UNMATCHED, events, inbox, instances, wait_keys, waits

e, w, k, n = events.c, waits.c, wait_keys.c, inbox.c

LOCKED = "@locked"  # the event that stands for a wake-up of an instance that was locked
FEW = 32  # from so many on, a wait finds stored events by their keys
UNKNOWN = datetime(9000, 1, 1, tzinfo=UTC)


class Event(NamedTuple):
    """One that is being matched. A signal has a `target_id`."""

    id: str
    name: str
    owner: str
    subject: str
    target_id: str | None
    payload: dict[str, Any]
    chain: int


class Candidate(NamedTuple):
    """An event or a signal that a wait might take."""

    id: str
    name: str
    subject: str
    target_id: str | None
    created_at: datetime
    committed_by: datetime
    chain: int
    offered: bool  # whether it is in the instance's inbox


class _Unmatched(FunctionElement[datetime]):
    """The `committed_by` of an event that was emitted at the given time, until it is matched.

    It is `UNKNOWN` or later. On PostgreSQL it keeps the order of the times, so that a wait need
    not read the dead rows, from before its instance, that an old snapshot keeps.
    """

    type = Instant()
    inherit_cache = True


@compiles(_Unmatched, "postgresql")
def _unmatched_postgresql(element: _Unmatched, compiler: SQLCompiler, **kw: Any) -> str:
    shifted = (
        f"{compiler.process(element.clauses, **kw)} + interval '61360000 hours'"  # 7,000 years
    )
    return f"least(greatest({shifted}, '9000-01-01Z'), '9999-01-01Z')"


@compiles(_Unmatched)
def _unmatched(element: _Unmatched, compiler: SQLCompiler, **kw: Any) -> str:
    return "'9000-01-01 00:00:00.000000'"


def committed_after(name: str) -> list[ColumnElement[bool]]:
    """Two ranges with the events since that parameter, or unmatched and emitted since `started`."""
    started = _Unmatched(bindparam("started", type_=Instant()))
    return [
        (e.committed_by > bindparam(name)) & (e.committed_by <= UNKNOWN),
        (e.committed_by > UNKNOWN) & (e.committed_by >= started),
    ]


_INSERT = keys.Keyed(
    events,
    lambda insert: insert.values(created_at=STAMP, matched=False, committed_by=_Unmatched(STAMP)),
)


def insert(tx: Transaction, values: dict[str, Any], keys_kept: timedelta) -> str:
    """Store an unmatched event. Gives the first one's id for a taken key."""
    while not (holder := _INSERT.insert(tx, values, keys_kept)):
        pass
    return holder


def key_holder(tx: Transaction, key_digest: str, keys_kept: timedelta) -> str | None:
    return keys.holder(tx, events, key_digest, keys_kept)


_target = select(instances.c.id).where(instances.c.id == e.target_id).correlate(events)
_lockable = _target.with_for_update(key_share=True, skip_locked=True).scalar_subquery()
_still_locked = _lockable.is_(None) & _target.scalar_subquery().is_not(None)
_UNMATCHED = (
    select(e.id)
    .where(UNMATCHED, from_floor(e.created_at))
    .where(case((e.name == LOCKED, ~_still_locked), else_=true()))
    .order_by(e.created_at)
    .limit(bindparam("limit"))
)
_BY_ID = e.id == bindparam("event")
_free = select(e.id).where(_BY_ID).with_for_update(key_share=True, skip_locked=True).correlate(None)
_MARK_MATCHED = (
    update(events)
    .where(among(e.id, _free.scalar_subquery()), ~e.matched)
    .values(matched=true(), committed_by=STAMP)
    .returning(*columns(Event, events))
)
_DELETE = delete(events).where(_BY_ID)


def unmatched(tx: Transaction, limit: int, floor: datetime) -> list[str]:
    """Oldest first, without the wake-ups whose instance is still locked."""
    return [row.id for row in tx.rows(_UNMATCHED, limit=limit, floor=floor)]


def discard(tx: Transaction, event_id: str) -> None:
    tx.rows(_DELETE, event=event_id)


_SUBSCRIBE = upsert(waits, lambda insert: insert.on_conflict_do_nothing())
_LIST = upsert(wait_keys, lambda insert: insert.on_conflict_do_nothing())
_UNSUBSCRIBE = delete(waits).where(among(w.instance_id, texts("instances")))


def subscribe(tx: Transaction, wanted: list[tuple[str, Subscription]]) -> None:
    """Each is an instance's id with its subscription."""
    rows: list[dict[str, Any]] = []
    listed: list[dict[str, Any]] = []
    for whose, wait in wanted:
        row = {"instance_id": whose, **_about(wait)}
        key = {"path": wait.path, "correlation": wait.correlation}
        rows.append({**row, **key, "listed": wait.any_of is not None or None})
        listed += [row | {"path": path, "correlation": key} for path, key in wait.any_of or ()]
    tx.for_each(_SUBSCRIBE(tx.dialect), rows)
    tx.for_each(_LIST(tx.dialect), listed)


def _about(event: Subscription | Event) -> dict[str, Any]:
    return {"name": event.name, "owner": event.owner, "subject": event.subject}


def unsubscribe(tx: Transaction, instance_ids: list[str]) -> None:
    if instance_ids:
        tx.rows(_UNSUBSCRIBE, instances=instance_ids)


def _paths(
    name: ColumnElement[str],
    owner: ColumnElement[str],
    subject: ColumnElement[str],
    start: ColumnElement[str],
) -> Any:
    """`start`, and the other paths of the waits for an event, by one index probe for each."""

    def of(table: Table, whose: ColumnElement[str], upwards: bool) -> Select[Any]:
        c = table.alias("w").c
        found = select(start.label("path")).cte(recursive=True)
        beyond = c.path > found.c.path if upwards else c.path < found.c.path
        following = select(c.path).where(c.name == name, c.owner == owner, c.subject == whose)
        following = following.where(beyond).order_by(c.path if upwards else c.path.desc())
        step = select(following.limit(fixed(1)).scalar_subquery())
        found = found.union_all(step.where(found.c.path.is_not(None)))
        return select(found.c.path)

    subjects = (subject, literal(ANY_SUBJECT))
    return union(*starmap(of, product((waits, wait_keys), subjects, (True, False))))


_NO_PATH = "?" * (MAX_PATH + 1)
_NAMES_KEPT = 100
_NAMING = ("name", "owner", "subject", "start")
_PATHS = _paths(*(bindparam(name, type_=Text) for name in _NAMING))
_usual = cast(bindparam("usual", type_=Json()), JSON).op("->>", return_type=Text)(e.name)
# The aliases are short, since psycopg parses a statement of over 4096 bytes at every call.
_marked = _MARK_MATCHED.returning(func.coalesce(_usual, _NO_PATH).label("start")).cte("m")
_awaited = _paths(*(select(_marked.c[name]).scalar_subquery() for name in _NAMING)).subquery()
_MARK_WITH_PATHS = select(
    _marked, select(func.array_agg(_awaited.c.path)).scalar_subquery().label("paths")
)


def begin_matching(
    tx: Transaction, event_id: str, usual: dict[str, str]
) -> tuple[Event, list[str]] | None:
    """Mark the event as matched and give it, unless it was, or somebody else is matching it.

    With it come the payload paths by which waits may narrow it; "" for those that do not.
    `usual` keeps a path for each event name, which is then given without asking whether a wait has
    it. Under an old snapshot, that question would read all the waits that have ended.
    """
    tx.atomic()
    if tx.dialect != "postgresql":
        for event in each(Event, tx.rows(_MARK_MATCHED, event=event_id)):
            rows = tx.rows(_PATHS, **_about(event), start=_NO_PATH)
            return event, [row.path for row in rows if row.path not in (None, _NO_PATH)]
        return None
    for *fields, start, awaited in tx.rows(_MARK_WITH_PATHS, event=event_id, usual=usual):
        event, paths = Event(*fields), [path for path in awaited if path not in (None, _NO_PATH)]
        if others := [path for path in paths if path != start]:
            if len(usual) >= _NAMES_KEPT:
                usual.clear()
            usual[event.name] = others[0]
        return event, paths
    return None


def _waiters(table: Table, *fitting: ColumnElement[bool]) -> Select[Any]:
    c = table.c
    return select(c.instance_id).where(
        c.name == bindparam("name"),
        c.owner == bindparam("owner"),
        c.subject.in_([bindparam("subject"), ANY_SUBJECT]),
        *fitting,
    )


_UNKEYED_WAITERS = _waiters(waits, UNKEYED)
_KEYED_WAITERS = union_all(
    *(
        _waiters(each, each.c.path == bindparam("path"), each.c.correlation == bindparam("key"))
        for each in (waits, wait_keys)
    )
)


def waiters(tx: Transaction, subscription: Subscription) -> list[str]:
    """The instances that wait for every such event, about this subject or any."""
    return [row.instance_id for row in tx.rows(_UNKEYED_WAITERS, **_about(subscription))]


_AWAITED = select(w.name).where(w.instance_id == bindparam("instance"))


def is_awaited(tx: Transaction, signal: Event) -> bool:
    return any(row.name == signal.name for row in tx.rows(_AWAITED, instance=signal.target_id))


def _offering(instance_ids: ColumnElement[Any]) -> Callable[[str], Insert]:
    offers = select(instances.c.id, bindparam("event", type_=Text), false()).where(
        among(instances.c.id, instance_ids)
    )
    return upsert(
        inbox,
        lambda insert: (
            insert.from_select(inbox.c.keys(), offers)
            .on_conflict_do_nothing()
            .returning(n.instance_id)
        ),
    )


_OFFER = _offering(texts("instances"))
_OFFER_TO_UNKEYED = _offering(_UNKEYED_WAITERS.scalar_subquery())
_OFFER_TO_KEYED = _offering(_KEYED_WAITERS.scalar_subquery())
_TAKE = upsert(
    inbox,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(inbox.primary_key), set_={"taken": True}
    ),
)
_DECLINE = delete(inbox).where(
    n.instance_id == bindparam("instance"), among(n.event_id, texts("events"))
)


def offer(tx: Transaction, event_id: str, instance_ids: list[str]) -> None:
    if instance_ids:
        tx.rows(_OFFER(tx.dialect), event=event_id, instances=instance_ids)


def offer_to_waiters(tx: Transaction, event: Event, path: str, key: str) -> list[str]:
    """Gives those with this key at this path, but for any that has the event already."""
    statement = (_OFFER_TO_KEYED if path else _OFFER_TO_UNKEYED)(tx.dialect)
    narrowed = {"path": path, "key": key} if path else {}
    rows = tx.rows(statement, event=event.id, **_about(event), **narrowed)
    return [row.instance_id for row in rows]


def take(tx: Transaction, taken: list[tuple[str, str]]) -> None:
    """Each is an instance's id with an event's."""
    rows = [{"instance_id": whose, "event_id": event, "taken": True} for whose, event in taken]
    tx.for_each(_TAKE(tx.dialect), rows)


def decline(tx: Transaction, instance_id: str, event_ids: list[str]) -> None:
    tx.rows(_DECLINE, instance=instance_id, events=event_ids)


_mine = n.instance_id == bindparam("instance")
_STORED = select(*columns(Candidate, events, offered=false()))
_OFFERED = select(*columns(Candidate, events, offered=true())).where(
    among(e.id, select(n.event_id).where(_mine, ~n.taken).scalar_subquery())
)
# With a join, a plan made on empty tables would read all events in the order of their ids.
_NOT_TAKEN = ~among(e.id, select(n.event_id).where(_mine, n.taken).scalar_subquery())


def named(any_subject: bool) -> ColumnElement[bool]:
    """The events, and no signals, with the parameters `name`, `owner` and maybe `subject`."""
    same = (e.name == bindparam("name")) & (e.owner == bindparam("owner")) & e.target_id.is_(None)
    return same if any_subject else same & (e.subject == bindparam("subject"))


def _with_offers(*conditions: ColumnElement[bool], limit: int | None = None) -> Any:
    def meeting(condition: ColumnElement[bool]) -> Select[Any]:
        found = _STORED.where(condition, _NOT_TAKEN)
        if limit:
            return select(found.order_by(e.committed_by).limit(fixed(limit)).subquery())
        return found

    return union_all(*map(meeting, conditions), _OFFERED)


_CANDIDATES = {
    (any_subject, few): _with_offers(
        *(named(any_subject) & span for span in committed_after("since")),
        limit=FEW if few else None,
    )
    for any_subject in (True, False)
    for few in (True, False)
}
_CHOSEN = _with_offers(among(e.id, texts("events")))
_PAYLOADS = select(e.id, e.payload).where(among(e.id, texts("events")))


def candidates(
    tx: Transaction,
    instance_id: str,
    wanted: Subscription,
    *,
    started: datetime,
    cursor: datetime,
    probed: bool,
    by_key: Callable[[], list[str]] | None = None,
) -> tuple[list[Candidate], set[str]]:
    """The events and signals that a wait might take, oldest first, and the ids of those offered.

    The first check covers all since the cursor. Later ones need only what is still unmatched and
    the inbox, in one statement, since matching moves an event from the one to the other. Where a
    first check finds many, `by_key` is asked for the ids of those that may fit.
    """
    any_subject, few = wanted.subject == ANY_SUBJECT, bool(by_key and not probed)
    rows = tx.rows(
        _CANDIDATES[any_subject, few],
        instance=instance_id,
        since=UNKNOWN - timedelta(days=1) if probed else cursor,
        started=started,
        **_about(wanted),
    )
    if by_key and few and sum(not event.offered for event in rows) >= FEW:
        rows = tx.rows(_CHOSEN, instance=instance_id, events=by_key())

    def fits(event: Candidate) -> bool:
        # An event counts from its commit, which may be long after it was emitted.
        in_time = event.created_at > started and event.committed_by > cursor
        about = any_subject or event.subject == wanted.subject
        return bool(event.name == wanted.name and (event.target_id or (in_time and about)))

    found = {event.id: event for event in each(Candidate, rows) if fits(event)}
    oldest_first = sorted(found.values(), key=lambda event: (event.created_at, event.id))
    return oldest_first, {event.id for event in rows if event.offered}


def payloads(tx: Transaction, event_ids: list[str]) -> dict[str, dict[str, Any]]:
    return {row.id: row.payload for row in tx.rows(_PAYLOADS, events=event_ids)}
