"""Where the rows of an instance or an event hold data, as opposed to the engine's own state."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Table, update

from ....db.transaction import Transaction
from ....store.tables import instances
from . import ownership
from .selections import Selection, TableRow

_FAILURE = "{0}.message {0}.details"
# By table: columns, or dotted paths within them, in which * is each member of a list.
_PLACES = {
    "instances": "input trigger.payload key cancel_reason stall_reason live_input live_output"
    " signal.payload wait.where wait.condition wait.others.*.where "
    + _FAILURE.format("failure")
    + " "
    + _FAILURE.format("escalation.error"),
    "step_runs": "input output " + _FAILURE.format("error"),
    "escalations": _FAILURE.format("error"),
    "effects": "result",
    "events": "payload",
    "outbox": "payload.event.data payload.output error",
    "audit": "reason details",
    "approvals": "title",
    "approval_history": "comment",
    "forms": "prefilled data",
    "notifications": "recipient title body data",
    "notification_deliveries": "shared_title shared_body error",
    "webhook_deliveries": "body",
    "webhook_attempts": "reply message",
    "task_calls": "arguments ending",
    "fans": "plan.children.*.input plan.children.*.subject_id",
    "fan_items": "item output " + _FAILURE.format("failure"),
}
PLACES = {table: [each.split(".") for each in paths.split()] for table, paths in _PLACES.items()}
JSON_TEXT = {("webhook_deliveries", "body")}  # kept as it is sent


def of_instance(instance_id: str) -> Iterator[Selection]:
    ids = [instance_id]
    selections = [
        each for selection in ownership.of_instances(ids) for each in selection.with_dependants()
    ]
    return (
        each for each in [*selections, ownership.outbox_of_instances(ids)] if each.name in PLACES
    )


def rows(tx: Transaction, selection: Selection) -> Iterator[TableRow]:
    after = None
    while page := selection.page(tx, after, *selection.table.c):
        yield from page
        after = page[-1].key


def rewrite(tx: Transaction, table: Table, key: dict[str, Any], values: dict[str, Any]) -> None:
    """An instance's revision is raised, so that no state that was read before is written back."""
    fence = {"revision": instances.c.revision + 1} if table is instances else {}
    found = (table.c[name] == value for name, value in key.items())
    tx.run(update(table).where(*found).values(values | fence))
