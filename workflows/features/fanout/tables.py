"""The tables of maps and parallel steps."""

from msgspec import Struct
from sqlalchemy import BigInteger, Column, Integer, PrimaryKeyConstraint, Table, Text

from ...db.sql import Json
from ...steps.results import StartChild
from ...store.rows import Failure
from ...store.tables import instance_column, metadata, required


class Plan(Struct, frozen=True):
    """What a visit fixes at its entry."""

    children: list[StartChild]  # one for each branch, or one for all of a map's items
    concurrency: int
    stop_on_failure: bool
    names: list[str] | None = None  # of the branches
    first_wins: bool = False
    item_is_subject: bool = False


fan_outs = Table(
    "stepwell_fans",
    metadata,
    instance_column(),
    required("number", Integer),
    required("visit", Integer),
    required("plan", Json(Plan)),
    required("total", Integer),
    required("running", Json),
    required("taken", Integer),
    required("completed", Integer),
    required("failed", Integer),
    required("result_bytes", BigInteger),
    Column("winner", Integer),
    Column("outcome", Text),
    Column("erased", Integer, nullable=False, server_default="0"),
    PrimaryKeyConstraint("instance_id", "number"),
)

items = Table(
    "stepwell_fan_items",
    metadata,
    instance_column(),
    required("number", Integer),
    required("position", Integer),
    Column("item", Json),
    required("status"),
    Column("child_id", Text),
    Column("output", Json),
    Column("failure", Json(Failure)),
    PrimaryKeyConstraint("instance_id", "number", "position"),
)
