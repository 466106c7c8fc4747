"""Approvals, forms, notifications and access tokens."""

import sqlalchemy as sa

from .parts import INSTANT, SERIAL, Table, optional, part_of, required


def create() -> None:
    table = Table(
        "approvals",
        required("id"),
        part_of("instance_id", "instances"),
        required("node"),
        required("visit", sa.Integer),
        required("number", sa.Integer),
        required("owner"),
        required("title"),
        required("status"),
        required("ballot"),
        required("created_at", INSTANT),
        optional("expires_at", INSTANT),
    )
    table.index("visit", "instance_id, node, visit, number", unique=True)

    table = Table(
        "approval_asks",
        part_of("approval_id", "approvals"),
        required("party"),
        required("owner"),
        key="approval_id, party",
    )
    table.index("owner", "owner, party, approval_id")
    table.index("party", "party, approval_id")

    Table("approval_roles", required("owner"), required("role"), key="owner, role")

    table = Table(
        "approval_history",
        required("id", SERIAL),
        part_of("approval_id", "approvals"),
        optional("user_id"),
        required("action"),
        optional("comment"),
        required("at", INSTANT),
        required("stage_number", sa.Integer),
        required("recipients"),
    )
    table.index("approval", "approval_id, id")

    Table(
        "forms",
        part_of("id", "approvals"),
        optional("name"),
        required("schema"),
        required("prefilled"),
        optional("data"),
        optional("user_id"),
        optional("submitted_at", INSTANT),
    )

    table = Table(
        "notifications",
        required("id"),
        part_of("instance_id", "instances"),
        required("owner"),
        required("recipient"),
        optional("sender"),
        required("name"),
        required("title"),
        required("body"),
        required("data"),
        required("created_at", INSTANT),
        optional("read_at", INSTANT),
    )
    table.index("instance", "instance_id")
    table.index("recipient", "recipient, id")
    table.index("unread", "recipient, id", "read_at IS NULL")

    table = Table(
        "notification_deliveries",
        required("id"),
        part_of("notification_id", "notifications"),
        required("owner"),
        required("channel"),
        optional("shared_title"),
        optional("shared_body"),
        required("key"),
        required("status"),
        required("turn", sa.Integer),
        required("attempts", sa.Integer),
        optional("next_attempt_at", INSTANT),
        optional("waits_for"),
        optional("error"),
        required("updated_at", INSTANT),
    )
    table.index("notification", "notification_id")
    table.index("owner", "owner, id")
    table.index("undelivered", "status, id", "status != 'delivered'")
    table.index("waiting", "waits_for, id", "waits_for IS NOT NULL")

    table = Table(
        "tokens",
        required("id"),
        required("digest"),
        required("kind"),
        optional("parent_id"),
        required("user_id"),
        required("owner"),
        required("role"),
        optional("label"),
        required("created_at", INSTANT),
        optional("expires_at", INSTANT),
    )
    table.index("digest", "digest", unique=True)
    table.index("owner", "owner")
