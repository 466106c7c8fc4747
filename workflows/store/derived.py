"""The columns of an instance that only restate others, for the sake of its indexes.

Whatever writes `token`, `status` or `failure` writes these too. As generated columns they would
cost every step, since PostgreSQL parses their expressions anew in each statement.
"""

from typing import Any

from sqlalchemy import ColumnElement, Text, case, literal_column, null

from ..db.json_paths import before

_RUNNING, _CLAIMED = literal_column("'running'", Text), literal_column("'claimed'", Text)

AT_START: dict[str, Any] = {"phase": _RUNNING}
ON_CLAIM: dict[str, Any] = {"phase": _CLAIMED, "resting_node": null()}
NAMES = ("phase", "resting_node", "failure_head")


def of(row: Any) -> dict[str, ColumnElement[Any]]:
    """`row` maps the other columns' names to their values in SQL."""
    is_free = row["token"].is_(None)
    return {
        "phase": case((is_free, row["status"]), else_=_CLAIMED),
        "resting_node": case((is_free & (row["status"] != _RUNNING), row["node"])),
        "failure_head": before(row["failure"], literal_column("""',"message":'""")),
    }
