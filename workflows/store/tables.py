"""The tables. `rows.py` says what the instance's columns mean."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    literal_column,
)

from ..db.sql import Instant, Json
from ..steps.results import Signal
from .rows import Escalation, Failure, Lineage, Permits, Provenance, Renames, Waiting

metadata = MetaData()


def required(name: str, *arguments: Any) -> Column[Any]:
    return Column(name, *(arguments or (Text,)), nullable=False)


def instance_column() -> Column[Any]:
    return required("instance_id", Text, ForeignKey("stepwell_instances.id", ondelete="CASCADE"))


def serial_column() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def index(
    name: str,
    *columns: ColumnElement[Any],
    where: ColumnElement[bool] | None = None,
    unique: bool = False,
) -> None:
    Index(f"stepwell_{name}", *columns, unique=unique, postgresql_where=where, sqlite_where=where)


def claimed_at_column() -> Column[Any]:
    """When a worker last claimed the row."""
    return Column("claimed_at", Instant, nullable=False, server_default="1970-01-01 00:00:00+00:00")


def provenance_columns() -> list[Column[Any]]:
    return [Column(name, Text) for name in Provenance._fields]


def index_provenance(table: Table) -> None:
    for name in Provenance._fields:
        prefix = table.name.removeprefix("stepwell_")
        index(f"{prefix}_{name}", table.c[name], where=table.c[name].is_not(None))


definitions = Table(
    "stepwell_definitions",
    metadata,
    Column("id", Text, primary_key=True),
    required("key"),
    required("owner"),
    required("name"),
    Column("description", Text),
    required("subject_type"),
    required("status"),
    Column("version_id", Text),
    Column("trigger_event", Text),
    Column("next_slot_at", Instant),
    required("created_at", Instant),
    Column("deleted_at", Instant),
    Column("paused_at", Instant),
)
_d = definitions.c
index("definitions_key", _d.key, _d.owner, unique=True)
index("definitions_event", _d.trigger_event, _d.owner, where=_d.trigger_event.is_not(None))
index("definitions_slot", _d.next_slot_at, where=_d.next_slot_at.is_not(None))
DEFINITION_PAUSED = _d.paused_at.is_not(None)
index("definitions_paused", _d.id, where=DEFINITION_PAUSED)

versions = Table(
    "stepwell_versions",
    metadata,
    Column("id", Text, primary_key=True),
    required("definition_id", Text, ForeignKey(_d.id)),
    required("number", Integer),
    required("status"),
    required("graph", Json),
    required("checksum"),
    Column("published_at", Instant),
    Column("review_flags", Json),
)
index("versions_number", versions.c.definition_id, versions.c.number, unique=True)

slots = Table(
    "stepwell_slots",
    metadata,
    required("definition_id", Text, ForeignKey(_d.id)),
    required("at", Instant),
    required("status"),
    Column("through", Instant),
    PrimaryKeyConstraint("definition_id", "at"),
)

# No indexed column changes while a worker runs on from step to step, so PostgreSQL updates the
# row in place. `version_id` has no foreign key: every start would share-lock one version row.
instances = Table(
    "stepwell_instances",
    metadata,
    Column("id", Text, primary_key=True),
    required("definition"),
    required("version_id"),
    required("owner"),
    required("subject_type"),
    required("subject_id"),
    Column("starter", Text),
    Column("key", Text),
    Column("digest", Text),
    required("input", Json),
    required("trigger", Json),
    Column("parent_id", Text),
    required("awaited", Boolean),
    required("root_id"),
    required("depth", Integer),
    required("created_at", Instant),
    required("status"),
    required("revision", BigInteger),
    required("nudges", BigInteger),
    required("mark", Instant),
    required("chain", Integer),
    required("steps", Integer),
    Column("failure", Json(Failure)),
    Column("cancel_reason", Text),
    Column("ended_at", Instant),
    required("node"),
    required("step_type"),
    required("visit", Integer),
    Column("visits", Json),
    required("attempt", Integer),
    required("first_attempt", Integer),
    required("retries", Integer),
    Column("started_at", Instant),
    Column("first_started_at", Instant),
    Column("live_input", Json),
    Column("live_output", Json),
    Column("wait", Json(Waiting)),
    Column("signal", Json(Signal)),
    Column("escalation", Json(Escalation)),
    required("queue"),
    Column("due_at", Instant),
    Column("sent_at", Instant),
    Column("stalled_since", Instant),
    Column("stall_reason", Text),
    Column("token", Text),
    Column("worker_id", Text),
    Column("deadline", Instant),
    required("running", Boolean),
    required("alone", Boolean),
    Column("trace", Text),
    Column("renames", Json(Renames)),
    Column("paused_at", Instant),
    Column("expires_at", Instant),
    Column("priority", Integer),
    Column("permits", Json(Permits)),
    Column("recent_visits", Json),
    Column("lineage", Json(Lineage)),
    *provenance_columns(),
    # `derived.py` fills the rest.
    # The status for indexes, which unlike `status` stays the same for as long as a claim lasts.
    required("phase"),
    # Likewise the node, once it waits or has ended. An index on `node` itself, however partial,
    # would keep every step from being written in place.
    Column("resting_node", Text),
    # A failure's text up to the end of its code.
    Column("failure_head", Text),
    claimed_at_column(),
)
_i = instances.c
UNSENT = _i.due_at.is_not(None) & _i.sent_at.is_(None)
SENT = _i.sent_at.is_not(None)
# A query repeats an index's condition to the letter, or a prepared plan could not use the index.
HAS_SUBJECT = _i.subject_id != literal_column("''")
HAS_OWNER = _i.owner != literal_column("''")
FAILED = _i.failure.is_not(None)
RESTING = _i.resting_node.is_not(None)
PAUSED_ITSELF = _i.paused_at.is_not(None)
index("instances_unsent", _i.due_at, where=UNSENT)
index("instances_unsent_owner", _i.owner, _i.due_at, where=UNSENT)
index("instances_sent", _i.queue, _i.owner, _i.due_at, where=SENT)
# The same rows, under a condition that keeps the planner from using this index for the one above.
READY = SENT & (_i.id != literal_column("''"))
index("instances_ready", _i.due_at, where=READY)
URGENT = SENT & _i.priority.is_not(None)
EXPIRING = _i.expires_at.is_not(None) & _i.ended_at.is_(None)
index("instances_urgent", _i.queue, _i.priority.desc(), _i.due_at, where=URGENT)
index("instances_expiry", _i.expires_at, where=EXPIRING)
index("instances_claimed", _i.worker_id, where=_i.worker_id.is_not(None))
index("instances_claimed_at", _i.claimed_at, where=_i.worker_id.is_not(None))
index("instances_digest", _i.digest, where=_i.digest.is_not(None), unique=True)
index("instances_parent", _i.parent_id, where=_i.parent_id.is_not(None))
index_provenance(instances)
index("instances_failed", _i.ended_at, where=FAILED)
_PAGED = (_i.phase, _i.created_at)  # see history.py
index("instances_active", *_PAGED, _i.definition, _i.owner, where=_i.ended_at.is_(None))
index("instances_ended", *_PAGED, where=_i.ended_at.is_not(None))
index("instances_paused", *_PAGED, where=PAUSED_ITSELF)
index("instances_key", _i.key, *_PAGED, where=_i.key.is_not(None))
index("instances_subject", _i.subject_id, _i.subject_type, *_PAGED, where=HAS_SUBJECT)
index("instances_owner", _i.owner, *_PAGED, where=HAS_OWNER)
index("instances_owner_definition", _i.owner, _i.definition, *_PAGED, where=HAS_OWNER)
index("instances_definition", _i.definition, *_PAGED)
index("instances_version", _i.version_id, *_PAGED, _i.resting_node, where=RESTING)
_WHOSE = (_i.definition, _i.owner)  # so that others' rows are passed over without being read
index("instances_node", _i.resting_node, *_PAGED, *_WHOSE, where=RESTING)
index("instances_endings", _i.ended_at, _i.phase, *_WHOSE, where=_i.ended_at.is_not(None))
_HAS_HEAD = _i.failure_head.is_not(None)
index("instances_failure", _i.failure_head, *_PAGED, *_WHOSE, _i.resting_node, where=_HAS_HEAD)

# No foreign key, whose check every step would pay for: a run is written only with its instance's
# row, and `ownership.py` deletes the two together.
step_runs = Table(
    "stepwell_step_runs",
    metadata,
    required("instance_id"),
    required("node"),
    required("visit", Integer),
    required("attempt", Integer),
    required("number", Integer),
    required("step_type"),
    required("status"),
    Column("outcome", Text),
    Column("input", Json),
    Column("output", Json),
    Column("error", Json(Failure)),
    Column("started_at", Instant),
    required("finished_at", Instant),
    PrimaryKeyConstraint("instance_id", "node", "visit", "attempt"),
)

escalations = Table(
    "stepwell_escalations",
    metadata,
    instance_column(),
    required("node"),
    required("visit", Integer),
    required("attempt", Integer),
    required("level", Integer),
    required("at", Instant),
    Column("error", Json(Failure)),
    PrimaryKeyConstraint("instance_id", "node", "visit", "attempt", "level"),
)

effects = Table(
    "stepwell_effects",
    metadata,
    instance_column(),
    required("key"),
    Column("result", Json),
    PrimaryKeyConstraint("instance_id", "key"),
)

waits = Table(
    "stepwell_waits",
    metadata,
    instance_column(),
    required("name"),
    required("owner"),
    required("subject"),
    required("path"),
    required("correlation"),
    Column("listed", Boolean),  # true if its keys are in `wait_keys`, else null
    PrimaryKeyConstraint("instance_id", "name"),
)
_w = waits.c
index("waits_event", _w.name, _w.owner, _w.subject, _w.path, _w.correlation)
UNKEYED = (_w.path == literal_column("''")) & _w.listed.is_(None)
index("waits_unkeyed", _w.name, _w.owner, _w.subject, where=UNKEYED)

# The keys of a wait that takes any of several values.
wait_keys = Table(
    "stepwell_wait_keys",
    metadata,
    *map(required, ("instance_id", "name", "owner", "subject", "path", "correlation")),
    PrimaryKeyConstraint("instance_id", "name", "path", "correlation"),
    ForeignKeyConstraint(["instance_id", "name"], [_w.instance_id, _w.name], ondelete="CASCADE"),
)
_k = wait_keys.c
index("wait_keys_event", _k.name, _k.owner, _k.subject, _k.path, _k.correlation)

events = Table(
    "stepwell_events",
    metadata,
    Column("id", Text, primary_key=True),
    required("name"),
    required("owner"),
    required("subject"),
    Column("target_id", Text),  # a signal's instance
    required("payload", Json),
    Column("digest", Text),
    required("chain", Integer),
    required("created_at", Instant),
    required("matched", Boolean),
    required("committed_by", Instant),  # far in the future until it is matched
    *provenance_columns(),
)
_e = events.c
UNMATCHED = _e.matched.is_(literal_column("FALSE"))
index("events_unmatched", _e.created_at, where=UNMATCHED)
index("events_name", _e.name, _e.owner, _e.committed_by)
index("events_subject", _e.subject, _e.name, _e.owner, _e.committed_by)
index_provenance(events)
index("events_digest", _e.digest, where=_e.digest.is_not(None), unique=True)

event_keys = Table(
    "stepwell_event_keys",
    metadata,
    Column("event_id", Text, ForeignKey(_e.id, ondelete="CASCADE"), nullable=False),
    required("scope"),
    required("correlation"),
    required("committed_by", Instant),  # the event's, when it was read
    required("since", Instant),
    required("through", Instant),
    PrimaryKeyConstraint("event_id", "scope"),
)
_ek = event_keys.c
index("event_keys_key", _ek.scope, _ek.correlation, _ek.committed_by)
index("event_keys_span", _ek.scope, _ek.through, _ek.since)

# Events offered to an instance, and those that it has taken.
inbox = Table(
    "stepwell_inbox",
    metadata,
    instance_column(),
    required("event_id"),
    required("taken", Boolean),
    PrimaryKeyConstraint("instance_id", "event_id"),
)
index("inbox_event", inbox.c.event_id)

outbox = Table(
    "stepwell_outbox",
    metadata,
    serial_column(),
    required("kind"),
    required("payload", Json),
    required("attempts", Integer),
    required("due_at", Instant),  # while claimed: the delivery's deadline
    Column("sent_at", Instant),
    Column("worker_id", Text),
    Column("error", Text),
    Column("owner", Text, nullable=False, server_default=""),  # whose turn it takes
    claimed_at_column(),
    sqlite_autoincrement=True,
)
index("outbox_lane", outbox.c.owner, outbox.c.kind, outbox.c.due_at, outbox.c.id)
index("outbox_due", outbox.c.due_at, outbox.c.id)
index("outbox_claimed", outbox.c.worker_id, where=outbox.c.worker_id.is_not(None))
index("outbox_claimed_at", outbox.c.claimed_at, where=outbox.c.worker_id.is_not(None))

workers = Table(
    "stepwell_workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("keeper", Text),  # the id of its supervisor
    required("pid", Integer),
    required("renewed_at", Instant),
    required("interval_ms", Integer),
    Column("suspected_at", Instant),
)

records = Table(
    "stepwell_records",
    metadata,
    required("type"),
    required("id"),
    required("owner"),
    required("fields", Json),
    PrimaryKeyConstraint("type", "id"),
)
index("records_owner", records.c.type, records.c.owner, records.c.id)

# Locked by starts under `one_per_subject`, since there may be no instance to lock yet.
turns = Table("stepwell_turns", metadata, Column("line", Text, primary_key=True))

# When the fleet last did something that it does from time to time.
last_runs = Table(
    "stepwell_chores", metadata, Column("name", Text, primary_key=True), required("at", Instant)
)

identity = Table(
    "stepwell_identity", metadata, Column("name", Text, primary_key=True), required("id")
)

paused_owners = Table("stepwell_paused_owners", metadata, Column("owner", Text, primary_key=True))

refusals = Table(
    "stepwell_refusals",
    metadata,
    Column("id", Text, primary_key=True),
    required("task"),
    required("task_id"),
    required("owner"),
    required("body"),
    required("code"),
    required("message"),
    required("refused_at", Instant),
)

audit = Table(
    "stepwell_audit",
    metadata,
    Column("id", Text, primary_key=True),
    required("at", Instant),
    required("action"),
    Column("user_id", Text),
    Column("reason", Text),
    required("owner"),
    Column("definition", Text),
    Column("instance_id", Text, ForeignKey("stepwell_instances.id", ondelete="CASCADE")),
    required("details", Json),
)
_a = audit.c
index("audit_instance", _a.instance_id, _a.id, where=_a.instance_id.is_not(None))
index("audit_definition", _a.definition, _a.id)
index("audit_owner", _a.owner, _a.id)
