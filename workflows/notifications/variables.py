"""What a template sees: plain data, and none of the host's objects."""

from collections.abc import Mapping
from typing import Any

from ..engine.runtime import Runtime
from ..engine.sources import Reader
from ..language.fields import read_value
from ..language.jsondata import plain
from ..people.directory import Directory, User
from ..store import instances
from ..store.rows import Origin
from ..store.transaction import Transaction
from .templates import Template, refused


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
    variables: dict[str, Any] = {
        "input": origin.input,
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
        variables["subject"] = _subject(runtime, tx, origin)
    return variables


def for_recipient(
    common: Mapping[str, Any], data: Mapping[str, Any], recipient: User
) -> dict[str, Any]:
    """A key of `data` is also a variable, unless it has the name of another."""
    return {**data, **common, "data": data, "recipient": person(recipient)}


def person(user: User) -> dict[str, str]:
    return {"id": user.id, "name": str(user.name or user.id)}


def _subject(runtime: Runtime, tx: Transaction, origin: Origin) -> dict[str, Any] | None:
    zone = runtime.program(tx, origin.version_id).graph.zone
    with Reader(runtime.database, tx) as reader:
        record = runtime.subjects.source(origin.subject_type).load(reader, origin.subject_id)
        if record is None or not runtime.subjects.belongs(record, origin.owner):
            return None
        read = {
            name: read_value(each, record.raw(name), zone) for name, each in record.fields.items()
        }
    fields: dict[str, Any] = plain(read, "subject", "notification_refused:invalid_subject")
    return {"id": record.id} | fields
