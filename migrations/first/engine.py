"""What moves instances on: events, the outbox, leases, limits, fan-outs and task calls."""

import sqlalchemy as sa

from .parts import INSTANT, SERIAL, Table, optional, part_of, required


def create() -> None:
    table = Table(
        "waits",
        part_of("instance_id", "instances"),
        required("name"),
        required("owner"),
        required("subject"),
        required("path"),
        required("correlation"),
        key="instance_id, name",
    )
    table.index("event", "name, owner, subject, path, correlation")

    table = Table(
        "events",
        required("id"),
        required("name"),
        required("owner"),
        required("subject"),
        optional("target_id"),
        required("payload"),
        optional("digest"),
        required("chain", sa.Integer),
        required("created_at", INSTANT),
        required("matched", sa.Boolean),
        required("committed_by", INSTANT),
    )
    table.index("digest", "digest", "digest IS NOT NULL", unique=True)
    table.index("name", "name, owner, committed_by")
    table.index("subject", "subject, name, owner, committed_by")
    table.index("unmatched", "created_at", "matched IS FALSE")

    Table(
        "inbox",
        part_of("instance_id", "instances"),
        required("event_id"),
        required("taken", sa.Boolean),
        key="instance_id, event_id",
    )

    table = Table(
        "outbox",
        required("id", SERIAL),
        required("kind"),
        required("payload"),
        required("attempts", sa.Integer),
        required("due_at", INSTANT),
        optional("sent_at", INSTANT),
        optional("worker_id"),
        optional("error"),
        sqlite_autoincrement=True,
    )
    table.index("claimed", "worker_id", "worker_id IS NOT NULL")
    table.index("due", "due_at, id")

    Table(
        "workers",
        required("id"),
        optional("keeper"),
        required("pid", sa.Integer),
        required("renewed_at", INSTANT),
        required("interval_ms", sa.Integer),
        optional("suspected_at", INSTANT),
    )

    Table("turns", required("line"), key="line")

    table = Table(
        "permits",
        required("id", SERIAL),
        required("gate"),
        part_of("instance_id", "instances", nullable=True),
        required("tenure"),
        required("kind"),
        required("size", sa.Integer),
        required("queued_at", INSTANT),
        required("granted", sa.Boolean),
        optional("expires_at", INSTANT),
        sqlite_autoincrement=True,
    )
    table.index("expiry", "expires_at", "expires_at IS NOT NULL")
    table.index("gate", "gate, granted, queued_at, id")
    table.index("instance", "instance_id", "instance_id IS NOT NULL")

    Table(
        "fans",
        part_of("instance_id", "instances"),
        required("number", sa.Integer),
        required("visit", sa.Integer),
        required("plan"),
        required("total", sa.Integer),
        required("running"),
        required("taken", sa.Integer),
        required("completed", sa.Integer),
        required("failed", sa.Integer),
        required("result_bytes", sa.BigInteger),
        optional("winner", sa.Integer),
        optional("outcome"),
        key="instance_id, number",
    )

    Table(
        "fan_items",
        part_of("instance_id", "instances"),
        required("number", sa.Integer),
        required("position", sa.Integer),
        optional("item"),
        required("status"),
        optional("child_id"),
        optional("output"),
        optional("failure"),
        key="instance_id, number, position",
    )

    table = Table(
        "task_calls",
        required("id"),
        part_of("instance_id", "instances"),
        required("node"),
        required("visit", sa.Integer),
        required("attempt", sa.Integer),
        required("retries", sa.Integer),
        required("number", sa.Integer),
        required("task"),
        optional("arguments"),
        required("timeout_at", INSTANT),
        required("status"),
        optional("ending"),
    )
    table.index("visit", "instance_id, node, visit, attempt")
