"""Hiding secret-looking values: data's below operators, and a graph's from all who cannot edit it.

What is stored does not change.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

from msgspec import Struct, structs

from stepwell.workflows.authoring.definitions.views import Version
from stepwell.workflows.engine.read.views import InstanceView
from stepwell.workflows.language import credentials
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import checksum
from stepwell.workflows.language.redaction import scrub_data, secrets_in
from stepwell.workflows.operations.observability.overview import FailureGroup
from stepwell.workflows.store import definitions

from ..callers import Caller, Role

T = TypeVar("T")

# The fields of views that hold data, and those that may quote it.
_DATA = ("fields", "input", "item", "output", "trigger")
_QUOTING = ("condition", "description", "details", "message", "params", "summary")
# The columns that hold what a visit was given or gave.
_OF_A_VISIT = (
    "error",
    "failure",
    "input",
    "live_input",
    "live_output",
    "output",
    "wait",
)


def may_edit(caller: Caller, *, app_wide: bool) -> bool:
    return caller.role >= Role.author and not (app_wide and caller.owner)


def graph_for(caller: Caller, graph: dict[str, Any], *, app_wide: bool = False) -> dict[str, Any]:
    return graph if may_edit(caller, app_wide=app_wide) else credentials.hidden(graph)


def version_for(caller: Caller, version: Version, *, app_wide: bool = False) -> Version:
    """The checksum goes too, since guesses could be tested against it."""
    graph = graph_for(caller, version.graph, app_wide=app_wide)
    if graph is version.graph:
        return version
    return replace(version, graph=graph, checksum=checksum(graph))


def written_in(caller: Caller, graph: dict[str, Any], *, app_wide: bool) -> dict[str, Any]:
    """The secrets in a graph that the caller may not see, as data for `hidden`."""
    found = [] if may_edit(caller, app_wide=app_wide) else list(credentials.literals_in(graph))
    return {"secret": [each.value for each in found if each.secrecy]} if found else {}


def hidden(caller: Caller, items: Sequence[T], *, of_graph: object = None) -> list[T]:
    """Copies of views. A secret of any of them is hidden in all, under other keys too.

    `of_graph` is what `written_in` gave. If there is any, it is hidden from operators too.
    """
    if caller.role >= Role.operator and not of_graph:
        return list(items)
    data = [[getattr(each, name, None) for name in _DATA] for each in items]
    secrets = secrets_in(of_graph, data)
    return [_hidden(each, secrets) for each in items]


def each_hidden(caller: Caller, items: Sequence[T]) -> list[T]:
    """For items that have nothing to do with one another."""
    return [hidden(caller, [each])[0] for each in items]


def instances_for(caller: Caller, found: Sequence[InstanceView]) -> list[InstanceView]:
    """A failure or a wait may quote the graph."""
    if _sees_all(caller):
        return list(found)
    secrets = cache(partial(of_version, caller))

    def of_graph(each: InstanceView) -> object:
        return each.version and (each.failure or each.waiting_for) and secrets(each._version_id)

    return [hidden(caller, [each], of_graph=of_graph(each))[0] for each in found]


def failure_groups_for(caller: Caller, groups: list[FailureGroup]) -> list[FailureGroup]:
    """Each message is shown as its instance's is."""
    if _sees_all(caller):
        return groups
    examples = []
    for group in groups:
        with suppress(StepwellError):  # pruned or erased since
            examples.append(caller.wf.instances.get(group.example, steps=False))
    told = {
        each.id: each.failure.message for each in instances_for(caller, examples) if each.failure
    }
    return [replace(group, message=told.get(group.example, "")) for group in groups]


def rows_for(caller: Caller, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Of an export, in which an instance comes before its step runs. They copy its graph."""
    of_graph = cache(lambda version_id: secrets_in(of_version(caller, version_id)))
    by_instance: dict[str, list[str]] = {}
    for each in rows:
        table, row = each["table"], each["row"]
        if table == "instances" and caller.owner and (secrets := of_graph(row["version_id"])):
            by_instance[row["id"]] = secrets
        if table in ("instances", "step_runs"):
            secrets = by_instance.get(row.get("instance_id") or row["id"], [])
            row |= {n: scrub_data(row[n], secrets) for n in _OF_A_VISIT if secrets and n in row}
        yield each


def of_version(caller: Caller, version_id: str) -> dict[str, Any]:
    graph, app_wide = graph_of(caller, version_id)
    return written_in(caller, graph, app_wide=app_wide)


def graph_of(caller: Caller, version_id: str) -> tuple[dict[str, Any], bool]:
    """With whether its definition is app-wide."""
    with caller.wf.runtime.transaction() as tx:
        version = definitions.version(tx, version_id)
    return version.graph, not version.owner


def _sees_all(caller: Caller) -> bool:
    return caller.role >= Role.operator and not caller.owner


def _hidden(value: Any, secrets: list[str]) -> Any:
    remake: Callable[..., Any]
    if isinstance(value, list):
        return [_hidden(each, secrets) for each in value]
    if isinstance(value, dict):
        return {key: _hidden(each, secrets) for key, each in value.items()}
    if isinstance(value, Struct):
        names, remake = list(value.__struct_fields__), structs.replace
    elif is_dataclass(value):
        names, remake = [each.name for each in fields(value)], replace
    else:
        return value
    hiders = {name: scrub_data if name in (*_DATA, *_QUOTING) else _hidden for name in names}
    return remake(value, **{n: hide(getattr(value, n), secrets) for n, hide in hiders.items()})
