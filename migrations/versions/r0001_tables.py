"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INSTANT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "stepwell_definitions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("description", sa.Text),
        sa.Column("subject_type", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("version_id", sa.Text),
        sa.Column("trigger_event", sa.Text),
        sa.Column("next_slot_at", INSTANT),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    _index("definitions_event", "trigger_event", "owner", where="trigger_event IS NOT NULL")
    _index("definitions_key", "key", "owner", unique=True)
    _index("definitions_slot", "next_slot_at", where="next_slot_at IS NOT NULL")

    op.create_table(
        "stepwell_versions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column(
            "definition_id", sa.Text, sa.ForeignKey("stepwell_definitions.id"), nullable=False
        ),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("graph", sa.Text, nullable=False),
        sa.Column("checksum", sa.Text, nullable=False),
        sa.Column("published_at", INSTANT),
        sa.PrimaryKeyConstraint("id"),
    )
    _index("versions_number", "definition_id", "number", unique=True)

    op.create_table(
        "stepwell_slots",
        sa.Column(
            "definition_id", sa.Text, sa.ForeignKey("stepwell_definitions.id"), nullable=False
        ),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("through", INSTANT),
        sa.PrimaryKeyConstraint("definition_id", "at"),
    )

    op.create_table(
        "stepwell_instances",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("version_id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("subject_type", sa.Text, nullable=False),
        sa.Column("subject_id", sa.Text, nullable=False),
        sa.Column("starter", sa.Text),
        sa.Column("key", sa.Text),
        sa.Column("digest", sa.Text),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("parent_id", sa.Text),
        sa.Column("awaited", sa.Boolean, nullable=False),
        sa.Column("root_id", sa.Text, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("nudges", sa.BigInteger, nullable=False),
        sa.Column("mark", INSTANT, nullable=False),
        sa.Column("chain", sa.Integer, nullable=False),
        sa.Column("steps", sa.Integer, nullable=False),
        sa.Column("failure", sa.Text),
        sa.Column("cancel_reason", sa.Text),
        sa.Column("ended_at", INSTANT),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("step_type", sa.Text, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("visits", sa.Text),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("first_attempt", sa.Integer, nullable=False),
        sa.Column("retries", sa.Integer, nullable=False),
        sa.Column("started_at", INSTANT),
        sa.Column("first_started_at", INSTANT),
        sa.Column("live_input", sa.Text),
        sa.Column("live_output", sa.Text),
        sa.Column("wait", sa.Text),
        sa.Column("signal", sa.Text),
        sa.Column("escalation", sa.Text),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("due_at", INSTANT),
        sa.Column("sent_at", INSTANT),
        sa.Column("stalled_since", INSTANT),
        sa.Column("stall_reason", sa.Text),
        sa.Column("token", sa.Text),
        sa.Column("worker_id", sa.Text),
        sa.Column("deadline", INSTANT),
        sa.Column("running", sa.Boolean, nullable=False),
        sa.Column("alone", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    _index("instances_active", "definition", where="ended_at IS NULL")
    _index("instances_claimed", "worker_id", where="worker_id IS NOT NULL")
    _index("instances_definition", "definition", "id")
    _index("instances_digest", "digest", where="digest IS NOT NULL", unique=True)
    _index("instances_failed", "id", where="failure IS NOT NULL")
    _index("instances_key", "key", where="key IS NOT NULL")
    _index("instances_owner", "owner", "id", where="owner != ''")
    _index("instances_parent", "parent_id", where="parent_id IS NOT NULL")
    _index("instances_sent", "queue", "due_at", where="sent_at IS NOT NULL")
    _index("instances_subject", "subject_id", "subject_type", where="subject_id != ''")
    _index("instances_unsent", "due_at", where="due_at IS NOT NULL AND sent_at IS NULL")

    op.create_table(
        "stepwell_step_runs",
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("step_type", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("input", sa.Text),
        sa.Column("output", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("started_at", INSTANT),
        sa.Column("finished_at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("instance_id", "node", "visit", "attempt"),
    )

    op.create_table(
        "stepwell_escalations",
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("level", sa.Integer, nullable=False),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("instance_id", "node", "visit", "attempt", "level"),
    )

    op.create_table(
        "stepwell_effects",
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("result", sa.Text),
        sa.PrimaryKeyConstraint("instance_id", "key"),
    )

    op.create_table(
        "stepwell_waits",
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("correlation", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("instance_id", "name"),
    )
    _index("waits_event", "name", "owner", "subject", "path", "correlation")

    op.create_table(
        "stepwell_events",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("target_id", sa.Text),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("chain", sa.Integer, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("matched", sa.Boolean, nullable=False),
        sa.Column("committed_by", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    _index("events_digest", "digest", where="digest IS NOT NULL", unique=True)
    _index("events_name", "name", "owner", "committed_by")
    _index("events_subject", "subject", "name", "owner", "committed_by")
    _index("events_unmatched", "created_at", where="matched IS FALSE")

    op.create_table(
        "stepwell_inbox",
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("event_id", sa.Text, nullable=False),
        sa.Column("taken", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("instance_id", "event_id"),
    )

    op.create_table(
        "stepwell_outbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", INSTANT, nullable=False),
        sa.Column("sent_at", INSTANT),
        sa.Column("worker_id", sa.Text),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    _index("outbox_claimed", "worker_id", where="worker_id IS NOT NULL")
    _index("outbox_due", "due_at", "id")

    op.create_table(
        "stepwell_workers",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("keeper", sa.Text),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("renewed_at", INSTANT, nullable=False),
        sa.Column("interval_ms", sa.Integer, nullable=False),
        sa.Column("suspected_at", INSTANT),
        sa.PrimaryKeyConstraint("id"),
    )

    op.create_table(
        "stepwell_records",
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("fields", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("type", "id"),
    )
    _index("records_owner", "type", "owner", "id")

    op.create_table(
        "stepwell_turns",
        sa.Column("line", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("line"),
    )

    op.create_table(
        "stepwell_paused_owners",
        sa.Column("owner", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("owner"),
    )

    op.create_table(
        "stepwell_refusals",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("code", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("refused_at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )

    if op.get_bind().dialect.name == "postgresql":
        # Room on each page for the new row version that every step writes.
        op.execute("ALTER TABLE stepwell_instances SET (fillfactor = 70)")


def _index(name: str, *columns: str, where: str | None = None, unique: bool = False) -> None:
    clause = sa.text(where) if where else None
    op.create_index(
        f"stepwell_{name}",
        f"stepwell_{name.partition('_')[0]}",
        list(columns),
        unique=unique,
        postgresql_where=clause,
        sqlite_where=clause,
    )
