"""Webhooks in and out, and the destinations that deliveries rest for."""

import sqlalchemy as sa

from .parts import INSTANT, Table, optional, part_of, required


def create() -> None:
    table = Table(
        "hooks",
        required("owner"),
        required("definition"),
        required("endpoint"),
        required("id"),
        required("verifier"),
        optional("secret"),
        optional("old_secret"),
        optional("old_until", INSTANT),
        key="owner, definition, endpoint",
    )
    table.index("id", "id", unique=True)

    table = Table(
        "hook_receipts",
        required("digest"),
        optional("result_id"),
        optional("expires_at", INSTANT),
        key="digest",
    )
    table.index("expiry", "expires_at")

    table = Table(
        "endpoints",
        required("id"),
        required("owner"),
        required("name"),
        required("url"),
        optional("events"),
        optional("disabled_reason"),
        required("secret"),
        optional("old_secret"),
        optional("overlap_until", INSTANT),
        required("created_at", INSTANT),
    )
    table.index("name", "owner, name", unique=True)

    table = Table(
        "webhook_deliveries",
        required("id"),
        part_of("endpoint_id", "endpoints"),
        required("owner"),
        required("instance_id"),
        required("node"),
        required("event"),
        required("body"),
        required("status"),
        required("turn", sa.Integer),
        required("attempts", sa.Integer),
        optional("next_attempt_at", INSTANT),
        optional("waits_for"),
        required("logged", sa.Integer),
        required("created_at", INSTANT),
    )
    table.index("endpoint", "endpoint_id, id")
    table.index("instance", "instance_id, id")
    table.index("owner", "owner, id")
    table.index("status", "status, id")
    table.index("waiting", "waits_for, id", "waits_for IS NOT NULL")

    Table(
        "webhook_attempts",
        part_of("delivery_id", "webhook_deliveries"),
        required("number", sa.Integer),
        required("at", INSTANT),
        required("duration_ms", sa.Integer),
        optional("status", sa.Integer),
        optional("reply"),
        optional("error"),
        optional("message"),
        key="delivery_id, number",
    )

    Table(
        "destinations",
        required("name"),
        optional("claim"),
        optional("claimed_until", INSTANT),
        optional("rests_until", INSTANT),
        key="name",
    )
