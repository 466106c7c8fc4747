"""Definitions, their versions and schedules, and calendars."""

import sqlalchemy as sa

from .parts import INSTANT, Table, optional, required


def create() -> None:
    table = Table(
        "definitions",
        required("id"),
        required("key"),
        required("owner"),
        required("name"),
        optional("description"),
        required("subject_type"),
        required("status"),
        optional("version_id"),
        optional("trigger_event"),
        optional("next_slot_at", INSTANT),
        required("created_at", INSTANT),
        optional("deleted_at", INSTANT),
        optional("paused_at", INSTANT),
    )
    table.index("event", "trigger_event, owner", "trigger_event IS NOT NULL")
    table.index("key", "key, owner", unique=True)
    table.index("owner", "owner")
    table.index("paused", "id", "paused_at IS NOT NULL")
    table.index("slot", "next_slot_at", "next_slot_at IS NOT NULL")

    table = Table(
        "versions",
        required("id"),
        sa.Column(
            "definition_id", sa.Text, sa.ForeignKey("stepwell_definitions.id"), nullable=False
        ),
        required("number", sa.Integer),
        required("status"),
        required("graph"),
        required("checksum"),
        optional("published_at", INSTANT),
        optional("review_flags"),
    )
    table.index("number", "definition_id, number", unique=True)

    Table(
        "slots",
        sa.Column(
            "definition_id", sa.Text, sa.ForeignKey("stepwell_definitions.id"), nullable=False
        ),
        required("at", INSTANT),
        required("status"),
        optional("through", INSTANT),
        key="definition_id, at",
    )

    table = Table(
        "calendars",
        required("owner"),
        required("name"),
        required("rules"),
        required("updated_at", INSTANT),
        key="owner, name",
    )
    table.index("name", "name")
