"""Creating, reading and waking instances. `claims.py` and `transitions.py` change the rest."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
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

from ..db.rows import columns, each
from ..db.sql import NOW, STAMP, among, fixed, not_past, texts, upsert
from ..db.transaction import Transaction
from . import derived, keys
from .rows import Hint, Origin, Renames, State
from .tables import (
    DEFINITION_PAUSED,
    HAS_SUBJECT,
    definitions,
    instances,
    step_runs,
    turns,
    versions,
)

i = instances.c
ACTIVE = i.ended_at.is_(None)
HINT = (i.id, i.node, i.visit, i.step_type, i.queue, i.status, i.priority)

_ORIGIN, _STATE = Origin.__struct_fields__, State.__struct_fields__
# No join, since SQLAlchemy leaves out the tables' names in SQLite's RETURNING.
_paused = select(definitions.c.id).where(DEFINITION_PAUSED).scalar_subquery()
_paused_versions = select(versions.c.id).where(among(versions.c.definition_id, _paused))
# In RETURNING, SQLite 3.40 takes `IS NOT NULL` of a bare column to be true.
_paused_itself = func.coalesce(i.paused_at, null()).is_not(None)
PAUSED = (_paused_itself | among(i.version_id, _paused_versions.scalar_subquery())).label("paused")
COLUMNS = tuple(PAUSED if name == "paused" else i[name] for name in _ORIGIN + _STATE)


class Instance(NamedTuple):
    origin: Origin
    state: State


def from_row(row: Sequence[Any]) -> Instance:
    """An instance from a row that begins with `COLUMNS`."""
    return Instance(
        Origin(**dict(zip(_ORIGIN, row, strict=False))),
        State(**dict(zip(_STATE, row[len(_ORIGIN) :], strict=False))),
    )


def hint_from(row: Any) -> Hint:
    """From a row that has `HINT`. An urgent visit keeps a message of its own."""
    light = (row.status == "waiting" or row.step_type == "trigger") and not row.priority
    return Hint(row.id, row.node, row.visit, row.step_type, row.queue, light)


_GIVEN = ("id", "key", "digest", "node", "queue", "chain", "priority", *_ORIGIN)
_NEW: dict[str, Any] = {
    **{name: bindparam(name, type_=i[name].type) for name in _GIVEN},
    **dict.fromkeys(("revision", "nudges", "retries"), literal_column("0")),
    **dict.fromkeys(("steps", "visit", "attempt", "first_attempt"), literal_column("1")),
    **dict.fromkeys(("running", "alone"), false()),
    **dict.fromkeys(("created_at", "mark"), STAMP),
    "status": literal_column("'running'"),
    **derived.AT_START,
    "step_type": literal_column("'trigger'"),
    "due_at": func.coalesce(not_past(bindparam("due_at", type_=i.due_at.type)), NOW),
    "sent_at": case((bindparam("sent"), NOW)),
}
_d, _fork = definitions.c, definitions.alias("fork").c
_still_current = (
    (_d.id == bindparam("definition_id"))
    & (_d.version_id == _NEW["version_id"])
    & (_d.status == "active")
    & _d.deleted_at.is_(None)
    & ~exists().where(
        (_fork.key == _NEW["definition"]) & (_fork.owner == _NEW["owner"]),
        _fork.id != bindparam("definition_id"),
        _fork.version_id.is_not(None) & _fork.deleted_at.is_(None),
    )
)
_INSERT = keys.Keyed(
    instances,
    lambda insert: insert.from_select(list(_NEW), select(*_NEW.values()).where(_still_current)),
)


def insert(tx: Transaction, values: dict[str, Any], keys_kept: timedelta) -> str | None:
    """Store an instance that is ready at its trigger; for a taken key, give the first one's id.

    None means look again: the version may since have been superseded, retired or forked.
    """
    sent = tx.sees_commit and values["due_at"] is None
    return _INSERT.insert(tx, values | {"sent": sent}, keys_kept)


def key_holder(tx: Transaction, key_digest: str, keys_kept: timedelta) -> str | None:
    return keys.holder(tx, instances, key_digest, keys_kept)


_BY_ID = i.id == bindparam("instance")
_GET = select(*COLUMNS).where(_BY_ID)
# An update, since SQLite ignores FOR UPDATE and the caller's transaction may be a deferred one.
_LOCK = update(instances).where(_BY_ID).values(nudges=i.nudges).returning(*COLUMNS)


def get(tx: Transaction, instance_id: str) -> Instance | None:
    rows = tx.rows(_GET, instance=instance_id)
    return from_row(rows[0]) if rows else None


def lock(tx: Transaction, instance_id: str) -> Instance | None:
    tx.atomic()
    rows = tx.rows(_LOCK, instance=instance_id)
    return from_row(rows[0]) if rows else None


# Nothing that a worker or the sweep does waits for a row, which a host's transaction may hold.
UNLOCKED = select(i.id).with_for_update(key_share=True, skip_locked=True).correlate(None)
_LISTED = among(i.id, texts("instances"))
_TRY_LOCK = UNLOCKED.with_only_columns(*COLUMNS).where(_BY_ID)


def try_lock(tx: Transaction, instance_id: str) -> Instance | None:
    """As `lock` in a transaction of stepwell's own; None if another has the row."""
    tx.atomic()
    rows = tx.rows(_TRY_LOCK, instance=instance_id)
    return from_row(rows[0]) if rows else None


class Standing(NamedTuple):
    id: str
    revision: int
    token: str | None
    ended_at: datetime | None
    paused: bool


_STANDING = select(*columns(Standing, instances, paused=PAUSED)).where(_LISTED)


def standing(tx: Transaction, instance_ids: list[str]) -> list[Standing]:
    """As committed, and read without a lock."""
    return each(Standing, tx.rows(_STANDING, instances=instance_ids))


def still_paused(tx: Transaction, instance_ids: list[str]) -> set[str]:
    """A statement that locks a row may see the wake-up of a resume, and yet the pause before it."""
    return {row.id for row in standing(tx, instance_ids) if row.paused} if instance_ids else set()


_asleep = (
    ((i.status == "waiting") | (i.due_at.is_(None) & ACTIVE))
    & i.token.is_(None)
    & i.sent_at.is_(None)
)
_LOCK_TO_WAKE = UNLOCKED.with_only_columns(*HINT, _asleep.label("asleep"), i.sent_at).where(_LISTED)
_waking = update(instances).values(
    nudges=i.nudges + 1,
    due_at=case((_asleep, NOW), else_=i.due_at),
    sent_at=case((_asleep & bindparam("sent"), NOW), else_=i.sent_at),
)
_WAKE = _waking.where(_LISTED)
_locked = _LOCK_TO_WAKE.cte("locked")
_LOCK_AND_WAKE = select(_locked).add_cte(
    _waking.where(among(i.id, select(_locked.c.id).scalar_subquery())).cte("woken")
)


class Woken(NamedTuple):
    were_asleep: int
    hints: list[Hint]
    locked: list[str]  # by another transaction, and so not woken


def wake(tx: Transaction, instance_ids: list[str], *, sent: bool) -> Woken:
    """Make waiting instances check their waits again. If not `sent`, the sweep tells workers."""
    tx.atomic()
    if tx.dialect == "postgresql":
        rows = tx.rows(_LOCK_AND_WAKE, instances=instance_ids, sent=sent)
    else:
        rows = tx.rows(_LOCK_TO_WAKE, instances=instance_ids)
        tx.rows(_WAKE, instances=[row.id for row in rows], sent=sent)
    missed = list(set(instance_ids) - {row.id for row in rows})
    # One that was ready is sent again, since a worker may have passed over it for this very lock.
    hints = [hint_from(row) for row in rows if sent and (row.asleep or row.sent_at)]
    locked = [row.id for row in standing(tx, missed) if not row.ended_at] if missed else []
    return Woken(sum(row.asleep for row in rows), hints, locked)


_OUTPUT = (
    select(step_runs.c.output)
    .where(step_runs.c.instance_id == bindparam("instance"), step_runs.c.node == bindparam("node"))
    .where(step_runs.c.outcome.is_not(None))  # it left by an edge, or was the end
    .order_by(step_runs.c.visit.desc())
    .limit(fixed(1))
)


def latest_output(tx: Transaction, instance_id: str, node: str) -> dict[str, Any] | None:
    rows = tx.rows(_OUTPUT, instance=instance_id, node=node)
    return (rows[0].output or {}) if rows else None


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
    failed = failed.where(r.outcome.is_(None))  # or its error edge was taken
    return bool(tx.run(select(failed)).scalar())


class AboutSubject(NamedTuple):
    id: str
    definition: str
    owner: str
    ended_at: datetime | None


# Filtered in Python, so that no planner prefers the index of active instances.
_FOR_SUBJECT = (
    select(*columns(AboutSubject, instances))
    .where(HAS_SUBJECT, i.subject_id == bindparam("subject_id"))
    .where(i.subject_type == bindparam("subject_type"))
    .order_by(i.created_at, i.id)
)


def for_subject(tx: Transaction, subject_type: str, subject_id: str) -> list[AboutSubject]:
    """Oldest first."""
    rows = tx.run(_FOR_SUBJECT, subject_type=subject_type, subject_id=subject_id)
    return each(AboutSubject, rows)


class Line(NamedTuple):
    """The instances that `one_per_subject` lets run one at a time."""

    definition: str
    owner: str
    subject_type: str
    subject_id: str

    @classmethod
    def of(cls, origin: Origin) -> "Line":
        return cls(origin.definition, origin.owner, origin.subject_type, origin.subject_id)


def in_line(tx: Transaction, line: Line) -> list[AboutSubject]:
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
