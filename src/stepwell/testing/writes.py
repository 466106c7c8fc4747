"""Which calls of the interface write, and what can be checked of them without a database."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sqlalchemy.orm import object_mapper

from stepwell.api.approvals import verdict
from stepwell.api.interface import Interface
from stepwell.api.tenancy import Scoped
from stepwell.api.workflows import Workflows
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.start import calls
from stepwell.workflows.engine.start.emits import Emitted
from stepwell.workflows.engine.start.starts import Started
from stepwell.workflows.language.arguments import optional
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import plain_object
from stepwell.workflows.language.names import check_definition_key, check_event_key
from stepwell.workflows.store.keys import new_id
from stepwell.workflows.subjects.sources import MappedSource

__tracebackhide__ = True

# A write takes `session`. These are the reads that take it too, and the writes that do not.
_READS = {"check", "get", "of_instance", "pending"}
_WRITES = {
    *("backfill", "discard", "erase", "migrate", "prune", "resend", "sweep"),
    *("cancel", "move", "pause", "resume", "retry", "skip"),  # in bulk
}

IDENTIFIERS = ("key", "user", "owner", "by", "id")
_DATA = {"input": "invalid_trigger_input", "payload": "invalid_payload"}


class Write(NamedTuple):
    name: str  # as in "start" or "approvals.decide"
    holder: type
    function: Callable[..., Any]


def writes_of(wf: Workflows) -> Iterator[Write]:
    for prefix, holder in [("", Interface), ("", Workflows), *_parts(wf, "")]:
        for name, function in inspect.getmembers(holder, inspect.isfunction):
            if name.startswith("_") or (holder is Workflows and hasattr(Interface, name)):
                continue
            takes_session = "session" in inspect.signature(function).parameters
            if name in _WRITES or (takes_session and name not in _READS):
                yield Write(prefix + name, holder, function)


def _parts(whole: Scoped, prefix: str) -> Iterator[tuple[str, type]]:
    for name, part in vars(whole).items():
        if isinstance(part, Scoped) and not name.startswith("_"):
            yield f"{prefix}{name}.", type(part)
            yield from _parts(part, f"{prefix}{name}.")


def check(runtime: Runtime, name: str, arguments: dict[str, Any]) -> None:
    """Raise what the real call would before it looks at the database."""
    if name in ("emit", "signal"):
        check_event_key(arguments["event"])
    elif name == "start":
        check_definition_key(arguments["definition"])
    elif name == "approvals.decide":
        verdict(arguments["decision"])
    if name in ("start", "emit", "signal"):
        for key in _DATA.keys() & arguments.keys():
            plain_object(arguments[key], key, _DATA[key], runtime.settings.max_payload_bytes)
    for key in arguments.keys() & IDENTIFIERS:
        optional(arguments[key], key)
    if "instance_id" in arguments and name.startswith(("signal", "instances.")):
        calls.instance_key(arguments["instance_id"])


def subject_name(runtime: Runtime, given: object) -> object:
    """`(type, id)`, also for a record that no database has stored; one with no id stays itself."""
    try:
        return tuple(map(str, runtime.subjects.name(given)))
    except StepwellError as error:
        if error.code != "subject_missing":
            raise
    for source in runtime.subjects.types.values():
        if isinstance(source, MappedSource) and isinstance(given, source.mapped.model):
            key = object_mapper(given).primary_key_from_instance(given)[0]
            if key is not None:
                return source.name, str(key)
    return given


def made_up_result(name: str) -> object:
    if name == "start":
        return Started(new_id(), created=True)
    return Emitted(new_id(), created=True) if name in ("emit", "signal") else None
