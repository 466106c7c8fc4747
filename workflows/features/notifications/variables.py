"""What a template sees: plain data, and none of the host's objects."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.fields import read_value
from ...language.inputs import typed_input
from ...language.jsondata import plain
from ...store import instances
from ...store.rows import Origin
from ...subjects.sources import Reader
from ..people.directory import Directory, User
from .amounts import Amount
from .templates import Template, refused


def with_amounts(given: Any, copy: Any) -> Any:
    """`copy`, which is `given` as plain JSON, with its decimals fit for `{% if total > 100 %}`."""
    if isinstance(given, Decimal):
        return Amount(copy)
    if isinstance(given, Mapping):
        return {key: with_amounts(given.get(key), item) for key, item in copy.items()}
    if isinstance(given, list | tuple):
        return [with_amounts(*pair) for pair in zip(given, copy, strict=True)]
    return copy


def surroundings(
    runtime: Runtime,
    tx: Transaction,
    template: Template,
    instance_id: str,
    owner: str,
    sender: str | None,
) -> dict[str, Any]:
    """The variables that are the same for every recipient."""
    instance = instances.get(tx, instance_id)
    if instance is None or instance.origin.owner != owner:
        raise refused("unknown_instance", f'this owner has no instance "{instance_id}"')
    origin = instance.origin
    graph = runtime.program(tx, origin.version_id).graph
    variables: dict[str, Any] = {
        "input": with_amounts(typed_input(graph, origin.input), origin.input),
        "instance": {
            "id": instance_id,
            "definition": origin.definition,
            "node": instance.state.node,
            "owner": owner or None,
            "subject_type": origin.subject_type or None,
            "subject_id": origin.subject_id or None,
        },
        "sender": None,
        "subject": None,
    }
    if sender is not None and template.reads("sender"):
        known = runtime.feature(Directory).user(sender, owner)
        variables["sender"] = person(known or User(id=sender))
    if origin.subject_type and template.reads("subject"):
        variables["subject"] = _subject(runtime, tx, origin, graph.zone)
    return variables


def for_recipient(
    common: Mapping[str, Any], data: Mapping[str, Any], recipient: User
) -> dict[str, Any]:
    """A key of `data` is also a variable, unless it has the name of another."""
    return {**data, **common, "data": data, "recipient": person(recipient)}


def person(user: User) -> dict[str, str]:
    return {"id": user.id, "name": str(user.name or user.id)}


def _subject(
    runtime: Runtime, tx: Transaction, origin: Origin, zone: ZoneInfo
) -> dict[str, Any] | None:
    with Reader(runtime.database, tx) as reader:
        record = runtime.subjects.load_unless_gone(
            reader, origin.subject_type, origin.subject_id, origin.owner
        )
        if record is None:
            return None
        read = {
            name: read_value(each, record.raw(name), zone) for name, each in record.fields.items()
        }
    fields = plain(read, "subject", "notification_refused:invalid_subject")
    return {"id": record.id, **with_amounts(read, fields)}
