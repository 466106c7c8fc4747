"""Finds what is public and has no place in the tables."""

from collections.abc import Iterator
from inspect import ismethod
from typing import Any

import typer

from stepwell import Workflows
from stepwell.cli.program import program
from stepwell.tasks import names

from . import interfaces, tables


def faults(wf: Workflows) -> list[str]:
    """One line for each operation that is not timed, or is listed and does not exist."""
    found = []
    for kind, public, listed in (
        ("method", methods(wf), [*_names(tables.PYTHON), *tables.REGISTRATIONS]),
        (
            "command",
            _commands(typer.main.get_command(program)),
            [*_names(tables.CLI), *tables.SERVICES],
        ),
        ("task", names.INTAKE, list(interfaces.TASKS)),
    ):
        known = set(public)
        found += [f"the {kind} {name} is not timed" for name in sorted(known.difference(listed))]
        found += [f"there is no {kind} {name}" for name in listed if name not in known]
    return found


def _names(table: tables.Table) -> list[str]:
    return [interfaces.plain(name) for entries in table.values() for name in entries]


def methods(target: object, path: str = "") -> Iterator[str]:
    for name in dir(target):
        member = None if name.startswith("_") or name == "aio" else getattr(target, name)
        if ismethod(member):
            yield path + name
        elif type(member).__module__.startswith("stepwell.api."):
            yield from methods(member, f"{path}{name}.")


def _commands(command: Any, path: str = "") -> Iterator[str]:
    if not hasattr(command, "commands"):
        yield path.strip()
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{path} {name}")
