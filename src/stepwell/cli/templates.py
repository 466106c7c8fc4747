"""Commands on definitions and their versions."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import changes, output
from .options import App, AsJson, Operator, Owner, Reason, open_app, read_version

if TYPE_CHECKING:
    from stepwell.workflows.authoring.definitions.review import Flag

commands = typer.Typer()

DefinitionKey = Annotated[str, typer.Argument(metavar="KEY", help="The definition's key.")]
_SIDE = 'A version\'s number, "draft", or a template file.'


@commands.command()
def versions(
    context: typer.Context,
    key: DefinitionKey,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List a definition's versions."""
    found = open_app(context, app).definitions.versions(key, owner)
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            str(each.number),
            output.status(each.status),
            output.moment(each.published_at),
            each.checksum,
            str(len(each.review_flags) or ""),
        )
        for each in found
    )
    output.table(["VERSION", "STATUS", "PUBLISHED", "CHECKSUM", "FLAGS"], rows)


@commands.command()
def publish(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    checksum: Annotated[str | None, typer.Option(help="Refuse a draft with another.")] = None,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Publish a definition's draft."""
    definitions = open_app(context, app).definitions
    with _faults_listed(as_json):
        version = definitions.publish(key, checksum, owner, user=user, reason=reason)
    output.report(version, f"Published version {version.number} of {key}.", as_json)


@commands.command()
def rollback(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    version: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", help="By default the one before.")
    ] = None,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Publish an earlier version's graph again."""
    definitions = open_app(context, app).definitions
    with _faults_listed(as_json):
        new = definitions.rollback(key, version, owner, user=user, reason=reason)
    told = f"Published the graph of version {version or new.number - 2} as version {new.number}"
    output.report(new, f"{told} of {key}.", as_json)


@commands.command()
def retire(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Refuse new starts of a definition."""
    definitions = open_app(context, app).definitions
    definitions.retire(key, owner, user=user, reason=reason)
    output.report(
        definitions.get(key, owner), f"Retired {key}. Its live instances will finish.", as_json
    )


@commands.command()
def activate(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Let a retired definition start again."""
    definitions = open_app(context, app).definitions
    with _faults_listed(as_json):
        definitions.activate(key, owner, user=user, reason=reason)
    output.report(definitions.get(key, owner), f"Activated {key}.", as_json)


@commands.command()
def delete(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    force: Annotated[bool, typer.Option("--force", help="Even if others start it.")] = False,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Delete a definition, so that it can be restored."""
    open_app(context, app).definitions.delete(key, owner, force=force, user=user, reason=reason)
    told = f"Deleted {key}. Its live instances will finish, and `stepwell restore` brings it back."
    output.report({"key": key, "owner": owner, "status": "deleted"}, told, as_json)


@commands.command()
def restore(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Bring back a deleted definition."""
    restored = open_app(context, app).definitions.restore(key, owner, user=user, reason=reason)
    hint = "; `stepwell activate` checks it and allows starts" * (restored.status == "retired")
    output.report(restored, f"Restored {key}, as {restored.status}{hint}.", as_json)


@commands.command()
def fork(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    owner: Annotated[str, typer.Option(metavar="ID", help="The tenant whom it is for.")],
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Give an owner a draft of an app-wide definition."""
    forked = open_app(context, app).definitions.fork(key, owner, user=user, reason=reason)
    told = f"Forked {key} for {owner}. Once its draft is published, it replaces the app-wide one."
    output.report(forked, told, as_json)


@commands.command()
def export(
    context: typer.Context,
    key: DefinitionKey,
    version: Annotated[
        str | None, typer.Option(metavar="N|draft", help="By default the published one.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .json or .yaml file to write.")
    ] = None,
    as_yaml: Annotated[bool, typer.Option("--yaml", help="Print YAML.")] = False,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Write a definition as a template."""
    from stepwell.workflows.authoring.definitions.files import is_yaml
    from stepwell.workflows.language import yamltext

    if as_yaml and (not is_yaml(file) if file else as_json):
        raise StepwellError("usage", "--yaml goes with neither --json nor a file that is not .yaml")
    template = open_app(context, app).definitions.export(key, read_version(version), owner)
    if as_yaml or (file and is_yaml(file)):
        text = yamltext.dump(template)
    elif file:
        text = json.dumps(template, indent=2, ensure_ascii=False) + "\n"
    else:
        output.print_json(template)
        return
    if file is None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        return
    try:
        file.write_bytes(text.encode())
    except OSError as error:
        raise StepwellError("unwritable_file", f"{file}: {error.strerror}") from error
    output.report({"file": file, **template["source"]}, f"Wrote {file}.", as_json)


@commands.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A template.")],
    user: Operator,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make a new definition from a template, and flag values to review."""
    with _faults_listed(as_json):
        imported = open_app(context, app).definitions.import_(file, owner, user=user, reason=reason)
    output.report(imported, f"Imported {file} as the draft {imported.key}.", as_json)
    if imported.review_flags and not as_json:
        output.say("Before publishing, set these values or resolve their flags:")
        _print_flags(imported.review_flags, as_json)


@commands.command()
def flags(
    context: typer.Context,
    key: DefinitionKey,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List the review flags that block an imported draft."""
    _print_flags(open_app(context, app).definitions.flags(key, owner), as_json)


@commands.command()
def resolve(
    context: typer.Context,
    key: DefinitionKey,
    user: Operator,
    node: Annotated[str | None, typer.Argument(metavar="[NODE]", help="The flag's node.")] = None,
    path: Annotated[str | None, typer.Argument(metavar="[PATH]", help="The flag's path.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every flag of the draft.")] = False,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Close review flags without setting their values."""
    if every == (node is not None):
        raise StepwellError("usage", "name a node, or give --all (see `stepwell flags KEY`)")
    definitions = open_app(context, app).definitions
    _print_flags(definitions.resolve(key, node, path, owner, user=user, reason=reason), as_json)


@commands.command()
def diff(
    context: typer.Context,
    target: Annotated[
        str, typer.Argument(metavar="KEY|FILE", help="A file is compared with what is published.")
    ],
    before: Annotated[str | None, typer.Argument(metavar="[FROM]", help=_SIDE)] = None,
    after: Annotated[str | None, typer.Argument(metavar="[TO]", help=_SIDE)] = None,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")] = False,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Compare two versions, or a file with the stored version."""
    from stepwell.workflows.authoring.definitions import files

    wf = open_app(context, app)
    if files.is_template(Path(target)):
        if after is not None:
            raise StepwellError("usage", "a file is compared with one version, not two")
        target, after = files.load_one(target, wf.settings).require().key, target
    with _faults_listed(as_json):
        found = wf.definitions.diff(target, _side(before), _side(after), owner)
    if as_json:
        output.print_json(found.to_dict())
    else:
        changes.print_diff(found, before, after)
    if exit_code and not found.identical:
        raise typer.Exit(1)


@commands.command()
def overlay(
    context: typer.Context,
    key: DefinitionKey,
    version: Annotated[int | None, typer.Option(help="By default the published one.")] = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Count a version's running, waiting and failed instances by node."""
    found = open_app(context, app).definitions.overlay(key, version, owner)
    output.report(
        found, f"Version {found.version} has {found.total} running, waiting or failed.", as_json
    )
    if found.nodes and not as_json:
        rows = (
            (each.node, *map(str, (each.running, each.waiting, each.failed)))
            for each in found.nodes
        )
        output.table(["NODE", "RUNNING", "WAITING", "FAILED"], rows)


@contextmanager
def _faults_listed(as_json: bool) -> Iterator[None]:
    """Other refusals take one line; a graph's faults take one each."""
    from stepwell.workflows.language.validation import InvalidGraph

    try:
        yield
    except InvalidGraph as error:
        if as_json:
            raise
        heading, *faults = str(error).split("\n")
        output.say(("error: ", "bold red"), heading, stderr=True)
        for fault in faults:
            output.say(fault, stderr=True)
        raise typer.Exit(1) from None


def _side(text: str | None) -> int | str | Path | None:
    which = read_version(text)
    return Path(which) if isinstance(which, str) and which != "draft" else which


def _print_flags(found: list["Flag"], as_json: bool) -> None:
    rows = ((each.node, each.path, each.reason) for each in found)
    output.listing(found, ["NODE", "PATH", "REASON"], rows, "No open flags.", as_json)
