"""Repairing one instance or pausing a definition."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import (
    App,
    AsJson,
    InstanceId,
    Operator,
    Owner,
    Reason,
    open_app,
    read_json,
    read_pairs,
)

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows
    from stepwell.workflows.operations.repair.moves import Moved

commands = typer.Typer()

Children = Annotated[
    Literal["awaited", "all"], typer.Option(help="Which children to cancel with it.")
]
Outcome = Annotated[str | None, typer.Option(help="The edge to leave by, if there are several.")]
Output = Annotated[
    str | None, typer.Option("--output", metavar="JSON|@FILE|-", help="The skipped step's output.")
]
To = Annotated[int | None, typer.Option(metavar="VERSION", help="By default the published one.")]
Map = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OLD=NEW", help="A node's id in that version. May be repeated."),
]
Dry = Annotated[bool, typer.Option("--dry", help="Tell what would happen, and change nothing.")]
_Either = Annotated[str | None, typer.Argument(metavar="[ID]", help="An instance's id.")]
_Whole = Annotated[
    str | None, typer.Option(metavar="KEY", help="A definition, with its future instances.")
]


@commands.command()
def cancel(
    context: typer.Context,
    instance_id: InstanceId,
    user: Operator,
    reason: Reason = None,
    children: Children = "awaited",
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Cancel an instance."""
    wf = open_app(context, app)
    wf.instances.cancel(instance_id, reason, children=children, user=user)
    _report(wf, instance_id, "Cancelled {id} at {node}", as_json)


@commands.command()
def retry(
    context: typer.Context,
    instance_id: InstanceId,
    user: Operator,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Run a failed instance's last step again."""
    wf = open_app(context, app)
    node = wf.instances.get(instance_id, steps=False).node
    wf.instances.retry(instance_id, user=user, reason=reason)
    _report(wf, instance_id, f"Retrying {{id}} at {node}", as_json)


@commands.command()
def skip(
    context: typer.Context,
    instance_id: InstanceId,
    user: Operator,
    outcome: Outcome = None,
    data: Output = None,
    node: Annotated[
        str | None, typer.Option(metavar="ID", help="Only if it is at this node.")
    ] = None,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Leave a failed or waiting step by an outcome of your choice."""
    given, wf = read_json(data, "--output"), open_app(context, app)
    node = node or wf.instances.get(instance_id, steps=False).node
    wf.instances.skip(instance_id, outcome, given, node=node, user=user, reason=reason)
    _report(wf, instance_id, f"Skipped {node} of {{id}}", as_json)


@commands.command()
def move(
    context: typer.Context,
    instance_id: InstanceId,
    user: Operator,
    to: To = None,
    mapping: Map = None,
    dry: Dry = False,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Move an instance to another version."""
    renamed = read_mapping(mapping)
    moved = open_app(context, app).instances.move(
        instance_id, to=to, mapping=renamed, dry=dry, user=user, reason=reason
    )
    if as_json:
        output.print_json(moved)
    elif moved is None:
        output.say(f"{instance_id} is on that version already.")
    else:
        output.say(f"{'Would move' if dry else 'Moved'} {moved.instance_id} {route(moved)}")
        for line in consequences([moved]):
            output.say(f"  {line}")


@commands.command("resume", help="Let a paused instance or definition go on.")
@commands.command("pause", help="Hold an instance, or all of a definition's.")
def pause_or_resume(
    context: typer.Context,
    user: Operator,
    instance_id: _Either = None,
    definition: _Whole = None,
    owner: Owner = None,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    verb = str(context.info_name)
    if (instance_id is None) == (definition is None):
        raise StepwellError("usage", f"{verb} takes an instance's id or --definition KEY")
    wf = open_app(context, app)
    if instance_id is not None:
        changed = getattr(wf.instances, verb)(instance_id, user=user, reason=reason)
        same = "{id} was paused already" if verb == "pause" else "{id} was not paused"
        _report(
            wf, instance_id, f"{verb.title()}d {{id}} at {{node}}" if changed else same, as_json
        )
    elif definition is not None:
        getattr(wf.definitions, verb)(definition, owner, user=user, reason=reason)
        output.report(
            wf.definitions.get(definition, owner),
            f"{verb.title()}d the definition {definition}",
            as_json,
        )


def read_mapping(pairs: list[str] | None) -> dict[str, str]:
    read = read_pairs(pairs, "--map", "OLD=NEW")
    if len(dict(read)) < len(set(read)):
        raise StepwellError("usage", "--map gives one node two new ids")
    return dict(read)


def route(moved: "Moved") -> str:
    anew = ", to wait as it says there" if moved.waits_anew else ""
    return (
        f"from {moved.from_node} of version {moved.from_version}"
        f" to {moved.to_node} of version {moved.to_version}{anew}"
    )


def consequences(moves: "list[Moved]") -> list[str]:
    """What changes for instances on one route. Of several, each line says how many it is about."""
    counts: Counter[str] = Counter()
    for each in moves:
        levels = (f"escalation {n} of {each.to_node}" for n in each.escalations_passed_over)
        if passed := [*each.passed_over, *levels]:
            counts[f"Passes over {', '.join(passed)}"] += 1
        if each.due_error:
            counts[f"The new due time is unknown: {each.due_error}"] += 1
    known = [each for each in moves if not each.due_error]
    for what, pairs in (
        ("Due", [(each.old_due_at, each.new_due_at) for each in known]),
        ("Escalates", [(each.old_escalation_at, each.new_escalation_at) for each in known]),
    ):
        if changed := [(old, new) for old, new in pairs if old != new]:
            before, after = map(_span, zip(*changed, strict=True))
            counts[f"{what} {after}, instead of {before}"] = len(changed)
    return [line if len(moves) == 1 else f"{line} ({count})" for line, count in counts.items()]


def _span(times: Iterable[datetime | None]) -> str:
    given = set(times)
    known = sorted(filter(None, given))
    ends = " to ".join(dict.fromkeys(map(output.moment, known[:1] + known[-1:])))
    return " or ".join(filter(None, (ends, "never" if None in given else "")))


def _report(wf: "Workflows", instance_id: str, line: str, as_json: bool) -> None:
    instance = wf.instances.get(instance_id)
    output.report(instance, line.format(id=instance.id, node=instance.node), as_json)
