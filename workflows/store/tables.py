"""The tables. `rows.py` says what the instance's columns mean."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    literal_column,
)

from ..steps.results import Signal
from .rows import Escalation, Failure, Waiting
from .sql import Instant, Json

metadata = MetaData()


def _required(name: str, *arguments: Any) -> Column[Any]:
    return Column(name, *(arguments or (Text,)), nullable=False)


def _instance_id() -> Column[Any]:
    return _required("instance_id", Text, ForeignKey("stepwell_instances.id", ondelete="CASCADE"))


def _serial() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _index(
    name: str, *columns: Column[Any], where: ColumnElement[bool] | None = None, unique: bool = False
) -> None:
    Index(f"stepwell_{name}", *columns, unique=unique, postgresql_where=where, sqlite_where=where)


definitions = Table(
    "stepwell_definitions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("key"),
    _required("owner"),
    _required("name"),
    Column("description", Text),
    _required("subject_type"),
    _required("status"),
    Column("version_id", Text),
    Column("trigger_event", Text),
    Column("next_slot_at", Instant),
    _required("created_at", Instant),
)
_d = definitions.c
_index("definitions_key", _d.key, _d.owner, unique=True)
_index("definitions_event", _d.trigger_event, _d.owner, where=_d.trigger_event.is_not(None))
_index("definitions_slot", _d.next_slot_at, where=_d.next_slot_at.is_not(None))

versions = Table(
    "stepwell_versions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("definition_id", Text, ForeignKey(_d.id)),
    _required("number", Integer),
    _required("status"),
    _required("graph", Json),
    _required("checksum"),
    Column("published_at", Instant),
)
_index("versions_number", versions.c.definition_id, versions.c.number, unique=True)

slots = Table(
    "stepwell_slots",
    metadata,
    _required("definition_id", Text, ForeignKey(_d.id)),
    _required("at", Instant),
    _required("status"),
    Column("through", Instant),
    PrimaryKeyConstraint("definition_id", "at"),
)

# No indexed column changes while a worker runs on from step to step, so PostgreSQL updates the
# row in place. `version_id` has no foreign key: every start would share-lock one version row.
instances = Table(
    "stepwell_instances",
    metadata,
    Column("id", Text, primary_key=True),
    _required("definition"),
    _required("version_id"),
    _required("owner"),
    _required("subject_type"),
    _required("subject_id"),
    Column("starter", Text),
    Column("key", Text),
    Column("digest", Text),
    _required("input", Json),
    _required("trigger", Json),
    Column("parent_id", Text),
    _required("awaited", Boolean),
    _required("root_id"),
    _required("depth", Integer),
    _required("created_at", Instant),
    _required("status"),
    _required("revision", BigInteger),
    _required("nudges", BigInteger),
    _required("mark", Instant),
    _required("chain", Integer),
    _required("steps", Integer),
    Column("failure", Json(Failure)),
    Column("cancel_reason", Text),
    Column("ended_at", Instant),
    _required("node"),
    _required("step_type"),
    _required("visit", Integer),
    Column("visits", Json),
    _required("attempt", Integer),
    _required("first_attempt", Integer),
    _required("retries", Integer),
    Column("started_at", Instant),
    Column("first_started_at", Instant),
    Column("live_input", Json),
    Column("live_output", Json),
    Column("wait", Json(Waiting)),
    Column("signal", Json(Signal)),
    Column("escalation", Json(Escalation)),
    _required("queue"),
    Column("due_at", Instant),
    Column("sent_at", Instant),
    Column("stalled_since", Instant),
    Column("stall_reason", Text),
    Column("token", Text),
    Column("worker_id", Text),
    Column("deadline", Instant),
    _required("running", Boolean),
    _required("alone", Boolean),
)
_i = instances.c
UNSENT = _i.due_at.is_not(None) & _i.sent_at.is_(None)
SENT = _i.sent_at.is_not(None)
# A query repeats an index's condition to the letter, or a prepared plan could not use the index.
HAS_SUBJECT = _i.subject_id != literal_column("''")
HAS_OWNER = _i.owner != literal_column("''")
FAILED = _i.failure.is_not(None)
_index("instances_unsent", _i.due_at, where=UNSENT)
_index("instances_sent", _i.queue, _i.due_at, where=SENT)
_index("instances_claimed", _i.worker_id, where=_i.worker_id.is_not(None))
_index("instances_active", _i.definition, where=_i.ended_at.is_(None))
_index("instances_digest", _i.digest, where=_i.digest.is_not(None), unique=True)
_index("instances_key", _i.key, where=_i.key.is_not(None))
_index("instances_parent", _i.parent_id, where=_i.parent_id.is_not(None))
_index("instances_subject", _i.subject_id, _i.subject_type, where=HAS_SUBJECT)
_index("instances_owner", _i.owner, _i.id, where=HAS_OWNER)
_index("instances_definition", _i.definition, _i.id)
_index("instances_failed", _i.id, where=FAILED)

step_runs = Table(
    "stepwell_step_runs",
    metadata,
    _instance_id(),
    _required("node"),
    _required("visit", Integer),
    _required("attempt", Integer),
    _required("number", Integer),
    _required("step_type"),
    _required("status"),
    Column("outcome", Text),
    Column("input", Json),
    Column("output", Json),
    Column("error", Json(Failure)),
    Column("started_at", Instant),
    _required("finished_at", Instant),
    PrimaryKeyConstraint("instance_id", "node", "visit", "attempt"),
)

escalations = Table(
    "stepwell_escalations",
    metadata,
    _instance_id(),
    _required("node"),
    _required("visit", Integer),
    _required("attempt", Integer),
    _required("level", Integer),
    _required("at", Instant),
    Column("error", Json(Failure)),
    PrimaryKeyConstraint("instance_id", "node", "visit", "attempt", "level"),
)

effects = Table(
    "stepwell_effects",
    metadata,
    _instance_id(),
    _required("key"),
    Column("result", Json),
    PrimaryKeyConstraint("instance_id", "key"),
)

waits = Table(
    "stepwell_waits",
    metadata,
    _instance_id(),
    _required("name"),
    _required("owner"),
    _required("subject"),
    _required("path"),
    _required("correlation"),
    PrimaryKeyConstraint("instance_id", "name"),
)
_w = waits.c
_index("waits_event", _w.name, _w.owner, _w.subject, _w.path, _w.correlation)

events = Table(
    "stepwell_events",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name"),
    _required("owner"),
    _required("subject"),
    Column("target_id", Text),  # a signal's instance
    _required("payload", Json),
    Column("digest", Text),
    _required("chain", Integer),
    _required("created_at", Instant),
    _required("matched", Boolean),
    _required("committed_by", Instant),  # far in the future until it is matched
)
_e = events.c
UNMATCHED = _e.matched.is_(literal_column("FALSE"))
_index("events_unmatched", _e.created_at, where=UNMATCHED)
_index("events_name", _e.name, _e.owner, _e.committed_by)
_index("events_subject", _e.subject, _e.name, _e.owner, _e.committed_by)
_index("events_digest", _e.digest, where=_e.digest.is_not(None), unique=True)

# Events offered to an instance, and those that it has taken.
inbox = Table(
    "stepwell_inbox",
    metadata,
    _instance_id(),
    _required("event_id"),
    _required("taken", Boolean),
    PrimaryKeyConstraint("instance_id", "event_id"),
)

outbox = Table(
    "stepwell_outbox",
    metadata,
    _serial(),
    _required("kind"),
    _required("payload", Json),
    _required("attempts", Integer),
    _required("due_at", Instant),  # while claimed: the delivery's deadline
    Column("sent_at", Instant),
    Column("worker_id", Text),
    Column("error", Text),
    sqlite_autoincrement=True,
)
_index("outbox_due", outbox.c.due_at, outbox.c.id)
_index("outbox_claimed", outbox.c.worker_id, where=outbox.c.worker_id.is_not(None))

workers = Table(
    "stepwell_workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("keeper", Text),
    _required("pid", Integer),
    _required("renewed_at", Instant),
    _required("interval_ms", Integer),
    Column("suspected_at", Instant),
)

records = Table(
    "stepwell_records",
    metadata,
    _required("type"),
    _required("id"),
    _required("owner"),
    _required("fields", Json),
    PrimaryKeyConstraint("type", "id"),
)
_index("records_owner", records.c.type, records.c.owner, records.c.id)

# Locked by starts under `one_per_subject`, since there may be no instance to lock yet.
turns = Table("stepwell_turns", metadata, Column("line", Text, primary_key=True))

refusals = Table(
    "stepwell_refusals",
    metadata,
    Column("id", Text, primary_key=True),
    _required("task"),
    _required("task_id"),
    _required("owner"),
    _required("body"),
    _required("code"),
    _required("message"),
    _required("refused_at", Instant),
)
