"""Kept subjects, refused messages, and what stepwell notes for itself."""

import sqlalchemy as sa

from .parts import INSTANT, SERIAL, Table, optional, required


def create() -> None:
    table = Table(
        "records",
        required("type"),
        required("id"),
        required("owner"),
        required("fields"),
        key="type, id",
    )
    table.index("owner", "type, owner, id")

    Table("moves", required("state"), required("mover"), key="state")

    Table(
        "refusals",
        required("id"),
        required("task"),
        required("task_id"),
        required("owner"),
        required("body"),
        required("code"),
        required("message"),
        required("refused_at", INSTANT),
    )

    Table("paused_owners", required("owner"), key="owner")

    Table("chores", required("name"), required("at", INSTANT), key="name")

    Table("counts", required("id", SERIAL), required("increments"), sqlite_autoincrement=True)

    Table("secrets", required("name"), required("value"), key="name")

    table = Table(
        "answers",
        required("digest"),
        required("request"),
        required("whose"),
        optional("status", sa.Integer),
        optional("body"),
        required("created_at", INSTANT),
        key="digest",
    )
    table.index("age", "created_at")
