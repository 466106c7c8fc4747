"""All commands, and the sections in which `--help` lists them."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from . import (
    approvals,
    audit,
    authoring,
    bulk,
    definitions,
    demo,
    dev,
    dry_runs,
    encryption,
    endpoints,
    flower,
    forms,
    hooks,
    init,
    instances,
    metrics,
    refused,
    repairs,
    results,
    schedules,
    serve,
    services,
    starts,
    templates,
    tokens,
    upkeep,
    validate,
)
from .options import App

_SECTIONS = {
    "Begin": "demo init dev",
    "Author": "validate dry-run graph schema build",
    "Definitions": "sync definitions versions diff publish rollback retire activate delete restore"
    " export import flags resolve fork overlay schedules",
    "Instances": "start emit signal list show results approvals forms",
    "Repair": "retry skip cancel pause resume move bulk audit refused",
    "Operate": "migrate worker beat flower serve tokens doctor metrics prune"
    " export-data erase endpoints hooks encrypt-secrets withdraw-links",
}


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name, self.commands[name].get_short_help_str(200)) for name in names.split()]
                )


program = typer.Typer(cls=_Sectioned, add_completion=False, rich_markup_mode=None)

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"stepwell {version('stepwell')}")
        raise typer.Exit


@program.callback()
def stepwell(
    app: App = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Durable workflows on Celery and a SQL database. Try `stepwell demo`."""


for command in (
    demo.demo,
    dev.dev,
    validate.validate,
    definitions.sync,
    definitions.definitions,
    starts.start,
    starts.emit,
    starts.signal,
):
    program.command()(command)
program.command("list")(instances.list_instances)
program.command()(instances.show)
for service in (services.worker, services.beat, flower.flower):
    program.command(context_settings=_PASS_ON)(service)
program.command()(serve.serve)
for module in (
    init,
    templates,
    authoring,
    dry_runs,
    repairs,
    bulk,
    upkeep,
    encryption,
    metrics,
    results,
    audit,
):
    program.add_typer(module.commands)
program.add_typer(approvals.group, name="approvals")
program.add_typer(endpoints.group, name="endpoints")
program.add_typer(forms.group, name="forms")
program.add_typer(schedules.group, name="schedules")
program.add_typer(hooks.group, name="hooks")
program.add_typer(tokens.group, name="tokens")
program.add_typer(refused.group, name="refused")
