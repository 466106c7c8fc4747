"""Instances and their history."""

import sqlalchemy as sa
from alembic import op

from .parts import INSTANT, Table, optional, part_of, required


def create() -> None:
    table = Table(
        "instances",
        required("id"),
        required("definition"),
        required("version_id"),
        required("owner"),
        required("subject_type"),
        required("subject_id"),
        optional("starter"),
        optional("key"),
        optional("digest"),
        required("input"),
        required("trigger"),
        optional("parent_id"),
        required("awaited", sa.Boolean),
        required("root_id"),
        required("depth", sa.Integer),
        required("created_at", INSTANT),
        required("status"),
        required("revision", sa.BigInteger),
        required("nudges", sa.BigInteger),
        required("mark", INSTANT),
        required("chain", sa.Integer),
        required("steps", sa.Integer),
        optional("failure"),
        optional("cancel_reason"),
        optional("ended_at", INSTANT),
        required("node"),
        required("step_type"),
        required("visit", sa.Integer),
        optional("visits"),
        required("attempt", sa.Integer),
        required("first_attempt", sa.Integer),
        required("retries", sa.Integer),
        optional("started_at", INSTANT),
        optional("first_started_at", INSTANT),
        optional("live_input"),
        optional("live_output"),
        optional("wait"),
        optional("signal"),
        optional("escalation"),
        required("queue"),
        optional("due_at", INSTANT),
        optional("sent_at", INSTANT),
        optional("stalled_since", INSTANT),
        optional("stall_reason"),
        optional("token"),
        optional("worker_id"),
        optional("deadline", INSTANT),
        required("running", sa.Boolean),
        required("alone", sa.Boolean),
        optional("trace"),
        optional("renames"),
        optional("paused_at", INSTANT),
        optional("expires_at", INSTANT),
        optional("priority", sa.Integer),
        optional("permits"),
        optional("recent_visits"),
        required("phase"),
        optional("resting_node"),
        optional("failure_head"),
    )
    table.index("active", "phase, created_at, definition, owner", "ended_at IS NULL")
    table.index("awaited", "parent_id", "awaited IS TRUE AND ended_at IS NULL")
    table.index("claimed", "worker_id", "worker_id IS NOT NULL")
    table.index("definition", "definition, phase, created_at")
    table.index("digest", "digest", "digest IS NOT NULL", unique=True)
    table.index("ended", "phase, created_at", "ended_at IS NOT NULL")
    table.index("endings", "ended_at, phase, definition, owner", "ended_at IS NOT NULL")
    table.index("expiry", "expires_at", "expires_at IS NOT NULL AND ended_at IS NULL")
    table.index("failed", "ended_at", "failure IS NOT NULL")
    table.index(
        "failure",
        "failure_head, phase, created_at, definition, owner, resting_node",
        "failure_head IS NOT NULL",
    )
    table.index("key", "key, phase, created_at", "key IS NOT NULL")
    table.index(
        "node", "resting_node, phase, created_at, definition, owner", "resting_node IS NOT NULL"
    )
    table.index("owner", "owner, phase, created_at", "owner != ''")
    table.index("owner_definition", "owner, definition, phase, created_at", "owner != ''")
    table.index("parent", "parent_id", "parent_id IS NOT NULL")
    table.index("paused", "phase, created_at", "paused_at IS NOT NULL")
    table.index("sent", "queue, owner, due_at", "sent_at IS NOT NULL")
    table.index("subject", "subject_id, subject_type, phase, created_at", "subject_id != ''")
    table.index("unsent", "due_at", "due_at IS NOT NULL AND sent_at IS NULL")
    table.index("unsent_owner", "owner, due_at", "due_at IS NOT NULL AND sent_at IS NULL")
    table.index(
        "urgent", "queue, priority DESC, due_at", "sent_at IS NOT NULL AND priority IS NOT NULL"
    )
    table.index(
        "version", "version_id, phase, created_at, resting_node", "resting_node IS NOT NULL"
    )
    if op.get_bind().dialect.name == "postgresql":
        # A batch rewrites neighbouring rows at once, in place only if their page has room for that.
        op.execute("ALTER TABLE stepwell_instances SET (fillfactor = 50)")
        # Claims and sweeps walk over the index entries of past work until a vacuum removes them.
        op.execute("ALTER TABLE stepwell_instances SET (autovacuum_vacuum_scale_factor = 0.05)")

    Table(
        "step_runs",
        required("instance_id"),
        required("node"),
        required("visit", sa.Integer),
        required("attempt", sa.Integer),
        required("number", sa.Integer),
        required("step_type"),
        required("status"),
        optional("outcome"),
        optional("input"),
        optional("output"),
        optional("error"),
        optional("started_at", INSTANT),
        required("finished_at", INSTANT),
        key="instance_id, node, visit, attempt",
    )

    Table(
        "escalations",
        part_of("instance_id", "instances"),
        required("node"),
        required("visit", sa.Integer),
        required("attempt", sa.Integer),
        required("level", sa.Integer),
        required("at", INSTANT),
        optional("error"),
        key="instance_id, node, visit, attempt, level",
    )

    Table(
        "effects",
        part_of("instance_id", "instances"),
        required("key"),
        optional("result"),
        key="instance_id, key",
    )

    table = Table(
        "audit",
        required("id"),
        required("at", INSTANT),
        required("action"),
        optional("user_id"),
        optional("reason"),
        required("owner"),
        optional("definition"),
        part_of("instance_id", "instances", nullable=True),
        required("details"),
    )
    table.index("definition", "definition, id")
    table.index("instance", "instance_id, id", "instance_id IS NOT NULL")
    table.index("owner", "owner, id")
