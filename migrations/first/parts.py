"""Shorthand for the first revision. It repeats the models' own, which are free to change."""

from typing import Any

import sqlalchemy as sa
from alembic import op

INSTANT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def required(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def optional(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind)


def part_of(name: str, table: str, *, nullable: bool = False) -> sa.Column[str]:
    """A reference to the row that this one is deleted with."""
    parent = sa.ForeignKey(f"stepwell_{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Text, parent, nullable=nullable)


class Table:
    """Is created as it is made. `key` names the columns of its primary key."""

    def __init__(self, name: str, *columns: sa.Column[Any], key: str = "id", **options: Any):
        self._name = f"stepwell_{name}"
        op.create_table(self._name, *columns, sa.PrimaryKeyConstraint(*key.split(", ")), **options)

    def index(self, name: str, columns: str, where: str = "", *, unique: bool = False) -> None:
        condition = sa.text(where) if where else None
        op.create_index(
            f"{self._name}_{name}",
            self._name,
            [sa.text(columns)],
            unique=unique,
            postgresql_where=condition,
            sqlite_where=condition,
        )
