"""`bulk`: one repair for all instances that fit the filters."""

import sys
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stepwell.workflows.language.errors import StepwellError

from . import filters, output, repairs
from .options import App, AsJson, Operator, Owner, Reason, Subject, open_app, read_json

if TYPE_CHECKING:
    from stepwell.workflows.operations.repair.bulk import Repaired

commands = typer.Typer()

Repair = Literal["retry", "skip", "cancel", "pause", "resume", "move"]
_DONE = {"retry": "retried", "skip": "skipped", "cancel": "cancelled"}
_REASONS_SHOWN = 20


@commands.command()
def bulk(
    context: typer.Context,
    repair: Annotated[Repair, typer.Argument(help="What to do to each.")],
    user: Operator,
    definition: filters.Definition = None,
    status: filters.Status = None,
    subject: Subject = None,
    owner: Owner = None,
    key: filters.StartKey = None,
    parent: filters.Parent = None,
    version: filters.Version = None,
    node: filters.Node = None,
    failure: filters.Failure = None,
    paused: filters.Paused = False,
    since: filters.Since = None,
    until: filters.Until = None,
    outcome: repairs.Outcome = None,
    data: repairs.Output = None,
    children: repairs.Children = "awaited",
    to: repairs.To = None,
    mapping: repairs.Map = None,
    some: Annotated[bool, typer.Option("--partial", help="Move those that can be moved.")] = False,
    dry: repairs.Dry = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first on a terminal.")] = False,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Retry, skip, cancel, pause, resume or move all instances that fit the filters."""
    own: dict[str, dict[str, Any]] = {
        "skip": {"outcome": outcome, "output": read_json(data, "--output")},
        "cancel": {"children": None if children == "awaited" else children},
        "move": {"to": to, "mapping": repairs.read_mapping(mapping), "partial": some},
    }
    for other, options in own.items():
        if other != repair and any(options.values()):
            raise StepwellError("usage", f"bulk {repair} was given an option of bulk {other}")
    arguments = {name: value for name, value in own.get(repair, {}).items() if value is not None}
    arguments |= filters.read_filters(context)
    call = getattr(open_app(context, app).instances.bulk, repair)
    run = partial(_run, partial(call, user=user, reason=reason, **arguments), repair, as_json)
    if not (dry or yes or as_json) and sys.stdin.isatty():
        preview = run(dry=True)
        if not (preview.done and typer.confirm("Go ahead?")):
            raise typer.Exit(1 if preview.matched else 0)
    if run(dry=dry).refused:
        raise typer.Exit(1)


def _run(call: Any, repair: str, as_json: bool, *, dry: bool) -> "Repaired":
    with output.progress_bar("Checking" if dry else repair.title()) as progress:
        result: Repaired = call(dry=dry, progress=progress)
    if as_json:
        output.print_json(result)
        return result
    done = _DONE.get(repair, f"{repair}d")
    output.say(f"{len(result.done)} of {result.matched} {'would be ' if dry else ''}{done}.")
    for route, count in Counter(map(repairs.route, result.moves)).most_common():
        output.say(f"  {count} {route}")
        on_route = [each for each in result.moves if repairs.route(each) == route]
        for line in repairs.consequences(on_route):
            output.say(f"    {line}")
    reasons: dict[str, list[str]] = {}
    for instance_id, error in result.refused.items():
        reasons.setdefault(str(error).replace(f" {instance_id}", ""), []).append(instance_id)
    for why, ids in list(reasons.items())[:_REASONS_SHOWN]:
        output.say((f"  {len(ids)} refused", "red"), f", such as {ids[0]}: {why}")
    if len(reasons) > _REASONS_SHOWN:
        output.say("  --json lists the other refusals.")
    return result
