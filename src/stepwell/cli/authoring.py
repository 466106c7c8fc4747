"""`graph`, `schema` and `build`."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, AsJson, Owner, open_app, warn_without_app

commands = typer.Typer()


@commands.command()
def graph(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="KEY|ID|FILE|MODULE:NAME",
            help="A definition, an instance, a JSON or YAML file, or a Flow.",
        ),
    ],
    version: Annotated[
        int | None, typer.Option(metavar="N", help="By default the published one.")
    ] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Draw the definition's draft.")] = False,
    format: Annotated[
        Literal["mermaid", "dot"], typer.Option(help="The picture's language.")
    ] = "mermaid",
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Draw a workflow, or an instance's path, as Mermaid or DOT."""
    from stepwell.workflows.authoring.definitions.files import is_template

    if draft and version is not None:
        raise StepwellError("usage", "give --version or --draft, not both")
    with _prints_aside():
        wf, path = open_app(context, app), Path(source)
        is_file = is_template(path) or path.name != source
        drawn = path if is_file else _built(source) if ":" in source else source
        picture = wf.draw(drawn, version="draft" if draft else version, format=format, owner=owner)
    if as_json:
        output.print_json({"format": format, "picture": picture})
    else:  # both tools read UTF-8, whatever the locale is
        sys.stdout.buffer.write(picture.encode())
        sys.stdout.flush()


@commands.command()
def schema(
    context: typer.Context, owner: Owner = None, app: App = None, as_json: AsJson = False
) -> None:
    """Print a JSON Schema of workflow files, for editors."""
    warn_without_app(context, app, "the schema has only the built-in steps")
    with _prints_aside():
        document = open_app(context, app).schema.editor(owner)
    output.print_json(document)


@commands.command()
def build(
    flow: Annotated[str, typer.Argument(metavar="MODULE:NAME", help="A stepwell.builder.Flow.")],
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Print the template of a flow that is written in Python."""
    with _prints_aside():
        template = _built(flow)
    output.print_json(template)


def _prints_aside() -> AbstractContextManager[object]:
    """These commands' output goes into files, which the application's own prints would spoil."""
    return redirect_stdout(sys.stderr)


def _built(name: str) -> dict[str, Any]:
    from stepwell.api.loading import import_from
    from stepwell.builder import Flow

    module, _, attribute = name.partition(":")
    if not attribute or module.endswith(".py"):
        message = f'write "{name}" as module:attribute, such as shop.flows:refund'
        raise StepwellError("invalid_flow", message)
    import_from(Path.cwd())
    try:
        flow = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise StepwellError("invalid_flow", f'"{name}" cannot be loaded: {error}') from error
    if not isinstance(flow, Flow):
        raise StepwellError("invalid_flow", f'"{name}" is a {type(flow).__name__}, not a Flow')
    return flow.template()
