"""Which definition an address leads to."""

from collections.abc import Mapping
from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Opener, Runtime
from ...language.errors import StepwellError
from ...store import definitions
from . import queries


def trigger_of(
    runtime: Runtime, tx: Transaction, definition: definitions.DefinitionRow
) -> Mapping[str, Any] | None:
    """The config of the published version's trigger, if that is a webhook."""
    if definition.version_id is None:
        return None
    graph = runtime.program(tx, definition.version_id).graph
    return graph.trigger.config if graph.trigger_kind == "webhook" else None


def endpoint_of(trigger: Mapping[str, Any] | None) -> str:
    """As text, so that 7 and "7" are one endpoint; "" for none."""
    endpoint = trigger and trigger.get("endpoint")
    return str(endpoint) if isinstance(endpoint, str | int) else ""


def taken_endpoints(runtime: Runtime, transaction: Opener, owner: str) -> dict[str, str]:
    """The endpoints of the owner's active definitions, each with that definition's key."""
    with transaction() as tx:
        found = _with_endpoints(runtime, tx, owner)
    return {endpoint: definition.key for endpoint, definition in found}


def at_endpoint(
    runtime: Runtime, tx: Transaction, endpoint: str, owner: str
) -> definitions.DefinitionRow | None:
    """The owner's active definition with this endpoint, else an app-wide one that is in effect."""
    found = [row for name, row in _with_endpoints(runtime, tx, owner) if name == endpoint]
    if owner and not found:
        found = [
            row
            for name, row in _with_endpoints(runtime, tx, "")
            if name == endpoint and definitions.is_in_effect(tx, row, owner)
        ]
    if len(found) > 1:
        raise endpoint_taken(endpoint)
    return found[0] if found else None


def endpoint_taken(endpoint: str) -> StepwellError:
    return StepwellError(
        "webhook_endpoint_taken",
        f'several active definitions have the endpoint "{endpoint}"; retire or change all but one',
    )


def _with_endpoints(
    runtime: Runtime, tx: Transaction, owner: str
) -> list[tuple[str, definitions.DefinitionRow]]:
    rows = queries.may_have_endpoint(tx, owner)
    return [(name, row) for row in rows if (name := endpoint_of(trigger_of(runtime, tx, row)))]
