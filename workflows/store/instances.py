"""Creating, claiming and waking instances. `transitions.py` writes their state."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Row,
    Select,
    bindparam,
    case,
    exists,
    false,
    func,
    literal_column,
    null,
    select,
    update,
)

from . import keys
from .rows import Hint, Origin, Renames, State
from .sql import NOW, STAMP, among, texts, upsert
from .tables import (
    DEFINITION_PAUSED,
    HAS_SUBJECT,
    SENT,
    URGENT,
    definitions,
    instances,
    step_runs,
    turns,
    versions,
)
from .transaction import Transaction

i = instances.c
ACTIVE = i.ended_at.is_(None)
HINT = (i.id, i.node, i.visit, i.step_type, i.queue)

_ORIGIN, _STATE = Origin.__struct_fields__, State.__struct_fields__
# No join, since SQLAlchemy leaves out the tables' names in SQLite's RETURNING.
_paused = select(definitions.c.id).where(DEFINITION_PAUSED).scalar_subquery()
_paused_versions = select(versions.c.id).where(among(versions.c.definition_id, _paused))
# In RETURNING, SQLite 3.40 takes `IS NOT NULL` of a bare column to be true.
_paused_itself = func.coalesce(i.paused_at, null()).is_not(None)
PAUSED = (_paused_itself | among(i.version_id, _paused_versions.scalar_subquery())).label("paused")
COLUMNS = tuple(PAUSED if name == "paused" else i[name] for name in _ORIGIN + _STATE)
_LOOKAHEAD = 128  # how far into a queue a worker looks for visits that it may batch


class Instance(NamedTuple):
    origin: Origin
    state: State


def from_row(row: Sequence[Any]) -> Instance:
    """An instance from a row that begins with `COLUMNS`."""
    return Instance(
        Origin(**dict(zip(_ORIGIN, row, strict=False))),
        State(**dict(zip(_STATE, row[len(_ORIGIN) :], strict=False))),
    )


_GIVEN = ("id", "key", "digest", "node", "queue", "chain", "priority", *_ORIGIN)
_NEW: dict[str, Any] = {
    **{name: bindparam(name, type_=i[name].type) for name in _GIVEN},
    **dict.fromkeys(("revision", "nudges", "retries"), literal_column("0")),
    **dict.fromkeys(("steps", "visit", "attempt", "first_attempt"), literal_column("1")),
    **dict.fromkeys(("running", "alone"), false()),
    **dict.fromkeys(("created_at", "mark"), STAMP),
    "status": literal_column("'running'"),
    "step_type": literal_column("'trigger'"),
    "due_at": func.coalesce(bindparam("due_at", type_=i.due_at.type), NOW),
    "sent_at": case((bindparam("sent"), NOW)),
}
_still_current = (
    (definitions.c.id == bindparam("definition_id"))
    & (definitions.c.version_id == _NEW["version_id"])
    & (definitions.c.status == "active")
)
_INSERT = upsert(
    instances,
    lambda insert: keys.unless_key_is_taken(
        insert.from_select(list(_NEW), select(*_NEW.values()).where(_still_current))
    ),
)


def insert(tx: Transaction, values: dict[str, Any], keys_kept: timedelta) -> str | None:
    """Store an instance that is ready at its trigger; for a taken key, give the first one's id.

    None means look again: the version may have been superseded or retired since it was read.
    """
    sent = tx.sees_commit and values["due_at"] is None
    return keys.insert_once(tx, instances, _INSERT, values | {"sent": sent}, keys_kept)


def key_holder(tx: Transaction, key_digest: str, keys_kept: timedelta) -> str | None:
    return keys.holder(tx, instances, key_digest, keys_kept)


_BY_ID = i.id == bindparam("instance")
_GET = select(*COLUMNS).where(_BY_ID)
# An update, since SQLite ignores FOR UPDATE and the caller's transaction may be a deferred one.
_LOCK = update(instances).where(_BY_ID).values(nudges=i.nudges).returning(*COLUMNS)


def get(tx: Transaction, instance_id: str) -> Instance | None:
    row = tx.run(_GET, instance=instance_id).first()
    return from_row(row) if row else None


def lock(tx: Transaction, instance_id: str) -> Instance | None:
    tx.atomic()
    row = tx.run(_LOCK, instance=instance_id).first()
    return from_row(row) if row else None


_CLAIM = update(instances).values(due_at=null(), sent_at=null(), revision=i.revision + 1)
# Nothing that a worker or the sweep does waits for a row, which a host's transaction may hold.
UNLOCKED = select(i.id).with_for_update(key_share=True, skip_locked=True).correlate(None)
_named = UNLOCKED.where(_BY_ID, i.due_at <= NOW).scalar_subquery()
_CLAIM_ONE = _CLAIM.where(among(i.id, _named)).returning(*COLUMNS, NOW)
_on_queue = (URGENT, i.queue == bindparam("on_queue"))
_by_priority = (i.priority.desc(), i.due_at)
_its_priority = select(i.priority).where(_BY_ID, i.due_at <= NOW).correlate(None).scalar_subquery()
_overtaker = (
    UNLOCKED.where(*_on_queue, i.priority > func.coalesce(_its_priority, literal_column("0")))
    .where(i.due_at <= NOW)
    .order_by(*_by_priority)
    .limit(literal_column("1"))
)
_CLAIM_FIRST = _CLAIM.where(
    among(i.id, select(func.coalesce(_overtaker.scalar_subquery(), _named)).scalar_subquery())
).returning(*COLUMNS, NOW)


def _claim_batch(head: Select[Any], *order: ColumnElement[Any]) -> Executable:
    looked_at = head.order_by(*order).limit(_LOOKAHEAD).correlate(None)
    batchable = (
        UNLOCKED.where(among(i.id, looked_at.scalar_subquery()))
        .where(among(i.step_type, texts("step_types")), i.due_at <= NOW, ~i.alone)
        .order_by(*order)
        .limit(bindparam("room"))
    )
    return _CLAIM.where(among(i.id, batchable.scalar_subquery())).returning(*COLUMNS, NOW)


_CLAIM_READY = _claim_batch(select(i.id).where(SENT, i.queue == bindparam("on_queue")), i.due_at)
_CLAIM_URGENT = _claim_batch(
    select(i.id).where(*_on_queue, i.priority >= bindparam("at_least")), *_by_priority
)
_LISTED = among(i.id, texts("instances"))
_CLAIMED = select(*COLUMNS, NOW).where(
    i.worker_id == bindparam("worker_id"), i.token == bindparam("token")
)


class Lease(NamedTuple):
    """What a claim writes on an instance."""

    token: str
    worker_id: str
    deadline: datetime


def claim(tx: Transaction, lease: Lease, instance_id: str) -> list[Instance]:
    """Claim one instance if it is due."""
    return _claims(tx, tx.rows(_CLAIM_ONE, **lease._asdict(), instance=instance_id))


def claim_first(tx: Transaction, lease: Lease, instance_id: str, queue: str) -> list[Instance]:
    """As `claim`, unless the queue has a ready visit of higher priority: then the first such."""
    rows = tx.rows(_CLAIM_FIRST, **lease._asdict(), instance=instance_id, on_queue=queue)
    return _claims(tx, rows)


def claim_ready(
    tx: Transaction,
    lease: Lease,
    queue: str,
    step_types: Collection[str],
    room: int,
    priority: int = 0,
) -> list[Instance]:
    """Claim the oldest ready visits of these types, skipping those that others have locked.

    With `priority`, only those that have at least as much, the highest first.
    """
    values = lease._asdict() | {"on_queue": queue, "step_types": list(step_types), "room": room}
    rows = (
        tx.rows(_CLAIM_URGENT, **values, at_least=priority)
        if priority
        else tx.rows(_CLAIM_READY, **values)
    )
    return _claims(tx, sorted(rows, key=lambda row: row[len(_ORIGIN)]))


def claimed_under(tx: Transaction, lease: Lease) -> list[Instance]:
    """What a statement whose reply was lost has claimed."""
    return _claims(tx, tx.run(_CLAIMED, token=lease.token, worker_id=lease.worker_id).all())


def _claims(tx: Transaction, rows: Sequence[Sequence[Any]]) -> list[Instance]:
    if rows:
        tx.observe(rows[0][-1])
    claimed = [from_row(row) for row in rows]
    paused = still_paused(tx, [each.state.id for each in claimed if each.state.paused])
    for each in claimed:
        each.state.paused = each.state.id in paused
    return claimed


def disown(tx: Transaction, lease: Lease) -> None:
    """Leave claims to the sweep as though their worker had died."""
    mine = (i.worker_id == lease.worker_id) & (i.token == lease.token)
    tx.run(update(instances).where(mine).values(worker_id=""))


_HOLD = select(i.id).where(_BY_ID, i.token == bindparam("token")).with_for_update(key_share=True)


def is_claimed(tx: Transaction, instance_id: str, token: str) -> bool:
    """Check a claim and lock the instance, so that the claim lasts until the commit."""
    return tx.run(_HOLD, instance=instance_id, token=token).first() is not None


_STANDING = select(i.id, i.revision, i.token, i.ended_at, PAUSED).where(_LISTED)


def standing(tx: Transaction, instance_ids: list[str]) -> Sequence[Row[Any]]:
    """Each one's committed `revision`, `token`, `ended_at` and `paused`, read without a lock."""
    return tx.run(_STANDING, instances=instance_ids).all()


def still_paused(tx: Transaction, instance_ids: list[str]) -> set[str]:
    """A statement that locks a row may see the nudge of a resume, and yet the pause before it."""
    return {row.id for row in standing(tx, instance_ids) if row.paused} if instance_ids else set()


_asleep = (
    ((i.status == "waiting") | (i.due_at.is_(None) & ACTIVE))
    & i.token.is_(None)
    & i.sent_at.is_(None)
)
_LOCK_FOR_NUDGE = UNLOCKED.with_only_columns(*HINT, _asleep.label("asleep"), i.sent_at).where(
    _LISTED
)
_NUDGE = (
    update(instances)
    .where(_LISTED)
    .values(
        nudges=i.nudges + 1,
        due_at=case((_asleep, NOW), else_=i.due_at),
        sent_at=case((_asleep & bindparam("sent"), NOW), else_=i.sent_at),
    )
)


class Nudged(NamedTuple):
    woken: int
    hints: list[Hint]
    locked: list[str]  # by another transaction, and so not nudged


def nudge(tx: Transaction, instance_ids: list[str], *, sent: bool) -> Nudged:
    """Make waiting instances look at their waits again. If not `sent`, the sweep tells workers."""
    tx.atomic()
    rows = tx.run(_LOCK_FOR_NUDGE, instances=instance_ids).all()
    tx.run(_NUDGE, instances=[row.id for row in rows], sent=sent)
    missed = list(set(instance_ids) - {row.id for row in rows})
    # One that was ready is sent again, since a worker may have passed over it for this very lock.
    hints = [Hint._make(row[: len(HINT)]) for row in rows if sent and (row.asleep or row.sent_at)]
    locked = [row.id for row in standing(tx, missed) if not row.ended_at] if missed else []
    return Nudged(sum(row.asleep for row in rows), hints, locked)


_OUTPUT = (
    select(step_runs.c.output)
    .where(step_runs.c.instance_id == bindparam("instance"), step_runs.c.node == bindparam("node"))
    .where(step_runs.c.outcome.is_not(None))  # it left by an edge, or was the end
    .order_by(step_runs.c.visit.desc())
    .limit(1)
)


def latest_output(tx: Transaction, instance_id: str, node: str) -> dict[str, Any] | None:
    row = tx.run(_OUTPUT, instance=instance_id, node=node).first()
    return (row.output or {}) if row else None


def result(tx: Transaction, state: State) -> dict[str, Any]:
    """The output of the end that the instance has reached, if any."""
    ended = state.ended_at and state.step_type == "end"
    return (latest_output(tx, state.id, state.node) if ended else None) or {}


_VISITED = (
    select(step_runs.c.node, func.max(step_runs.c.visit).label("visit"))
    .where(step_runs.c.instance_id == bindparam("instance"), step_runs.c.number < bindparam("live"))
    .group_by(step_runs.c.node)
)


def visited(tx: Transaction, state: State) -> dict[str, int]:
    """Each node's last visit before the live one."""
    return {row.node: row.visit for row in tx.run(_VISITED, instance=state.id, live=state.steps)}


def has_failed_attempt(tx: Transaction, state: State) -> bool:
    """Whether the instance's last attempt failed, as opposed to the graph failing it."""
    r = step_runs.c
    last = (r.number == state.steps) & (r.attempt == state.attempt)
    failed = exists().where(r.instance_id == state.id, last, r.status == "failed")
    return bool(tx.run(select(failed)).scalar())


# Filtered in Python, so that no planner prefers the index of active instances.
_FOR_SUBJECT = (
    select(i.id, i.definition, i.owner, i.ended_at)
    .where(HAS_SUBJECT, i.subject_id == bindparam("subject_id"))
    .where(i.subject_type == bindparam("subject_type"))
    .order_by(i.created_at, i.id)
)


def for_subject(tx: Transaction, subject_type: str, subject_id: str) -> Sequence[Row[Any]]:
    """Oldest first, each with `id` and `ended_at`."""
    return tx.run(_FOR_SUBJECT, subject_type=subject_type, subject_id=subject_id).all()


class Line(NamedTuple):
    """The instances that `one_per_subject` lets run one at a time."""

    definition: str
    owner: str
    subject_type: str
    subject_id: str

    @classmethod
    def of(cls, origin: Origin) -> "Line":
        return cls(origin.definition, origin.owner, origin.subject_type, origin.subject_id)


def in_line(tx: Transaction, line: Line) -> list[Row[Any]]:
    rows = for_subject(tx, line.subject_type, line.subject_id)
    return [row for row in rows if (row.definition, row.owner) == (line.definition, line.owner)]


_LOCK_TURN = upsert(
    turns,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(turns.primary_key), set_={"line": insert.excluded.line}
    ),
)


def lock_line(tx: Transaction, line: Line) -> list[str]:
    """Keep other starts out of the line until the commit. Gives its active instances."""
    tx.atomic()
    tx.run(_LOCK_TURN(tx.dialect), line=keys.digest(*line))
    return [row.id for row in in_line(tx, line) if not row.ended_at]


def lift_deadline(tx: Transaction, instance_id: str) -> None:
    tx.run(update(instances).where(_BY_ID), instance=instance_id, expires_at=None)


def change_version(
    tx: Transaction, instance_id: str, version_id: str, renames: Renames | None
) -> None:
    tx.run(
        update(instances).where(_BY_ID),
        instance=instance_id,
        version_id=version_id,
        renames=renames,
    )
