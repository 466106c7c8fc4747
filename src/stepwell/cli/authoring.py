"""`graph`, `schema` and `build`."""

import typer

from . import output
from .options import App, AsJson, Owner, open_app, warn_without_app

commands = typer.Typer()


@commands.command()
def schema(
    context: typer.Context, owner: Owner = None, app: App = None, as_json: AsJson = False
) -> None:
    """Print a JSON Schema of workflow files, for completion in editors."""
    warn_without_app(context, app, "the schema has only the built-in steps")
    output.print_json(open_app(context, app).schema.editor(owner))
