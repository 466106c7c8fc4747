"""`dry-run`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output
from .details import fault
from .options import (
    App,
    AsJson,
    Input,
    Owner,
    Payload,
    Subject,
    User,
    open_app,
    read_instant,
    read_json,
    read_pairs,
    read_subject,
    read_version,
)
from .validate import print_issues

if TYPE_CHECKING:
    from stepwell.workflows.authoring.dry_runs.views import DryRun, Exploration

commands = typer.Typer()

_JSON = "JSON|@FILE|-"
_PATHS_SHOWN = 30
_REASONS = {
    "invalid_graph": "the graph is invalid",
    "invalid_input": "the input is invalid",
    "owner_mismatch": "the subject is another owner's",
    "condition_false": "the trigger's condition is false",
}


@commands.command()
def dry_run(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="KEY|FILE", help="A definition, or its file.")],
    subject: Subject = None,
    fields: Annotated[
        str | None, typer.Option(metavar=_JSON, help="Sample values for the subject.")
    ] = None,
    input: Input = None,
    payload: Payload = None,
    assume: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE=OUTCOME", help="Repeat it for other nodes, or later visits."),
    ] = None,
    outputs: Annotated[
        str | None, typer.Option(metavar=_JSON, help="Steps' outputs, by node.")
    ] = None,
    explore: Annotated[bool, typer.Option("--explore", help="Walk every outcome.")] = False,
    now: Annotated[str | None, typer.Option(metavar="TIME", help="When it starts.")] = None,
    version: Annotated[
        str | None, typer.Option(metavar="NUMBER|draft", help="By default the published one.")
    ] = None,
    subject_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="For a bare graph.")
    ] = None,
    user: User = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Show what a workflow would do, and write nothing."""
    from stepwell.workflows.authoring.definitions.files import is_template

    assumed: dict[str, list[str]] = {}
    for node, outcome in read_pairs(assume, "--assume", "NODE=OUTCOME"):
        assumed.setdefault(node, []).append(outcome)
    arguments: dict[str, Any] = {
        "definition": Path(source) if is_template(Path(source)) else source,
        "subject": read_subject(subject),
        "fields": read_json(fields, "--fields", numerals=True),
        "input": read_json(input, "--input", numerals=True),
        "payload": read_json(payload, "--payload"),
        "outputs": read_json(outputs, "--outputs"),
        "now": read_instant(now, "--now"),
        "version": read_version(version),
    }
    arguments |= {"assume": assumed, "subject_type": subject_type, "user": user, "owner": owner}
    wf = open_app(context, app)
    found = wf.explore(**arguments) if explore else None
    run = found.result if found else wf.dry_run(**arguments)
    if as_json:
        output.print_json(_exploration_json(found) if found else _run_json(run))
    elif not run.started:
        output.say(f"It would not start: {_REASONS[str(run.reason)]}.")
        print_issues(run.report, Path(source))
    elif found:
        _print_exploration(found)
    else:
        _print_run(run)
    if run.ended_by != "end" and not (found and run.started):
        raise typer.Exit(1)


def _run_json(run: "DryRun") -> Any:
    return output.jsonable(run) | {"report": run.report.to_dict()}


def _exploration_json(found: "Exploration") -> dict[str, Any]:
    runs = [_run_json(run) for run in found.runs]
    return {"runs": runs, "unreached": found.unreached, "complete": found.complete}


def _print_run(run: "DryRun") -> None:
    output.table(
        ["STEP", "TYPE", "OUTCOME", "DONE AT"],
        (
            (each.node, each.type, _outcome(each.outcome, each.assumed), output.moment(each.at))
            for each in run.path
        ),
    )
    if run.actions:
        output.say()
        output.table(
            ["AT", "ACTION", "DUE"],
            (
                (each.node, each.description, _due(each.details.get("due_at")))
                for each in run.actions
            ),
        )
    output.say()
    output.say(f"It {_ending(run)}.")
    print_issues(run.report)


def _print_exploration(found: "Exploration") -> None:
    for run in found.runs[:_PATHS_SHOWN]:
        visits = (
            f"{each.node} ({each.outcome})"
            if each.assumed and each.outcome != "next"
            else each.node
            for each in run.path
        )
        output.say(" > ".join(visits), (f": {_ending(run)}", "red") if run.failure else None)
    output.say()
    hidden = ", of which --json lists all" if len(found.runs) > _PATHS_SHOWN else ""
    limit = "" if found.complete else "; there are more than can be walked"
    output.say(f"Paths: {len(found.runs)}{hidden}{limit}.")
    if found.unreached:
        output.say(("Not reached with this data: ", "yellow"), ", ".join(found.unreached))
    else:
        output.say("Every node was reached.")
    for warning in dict.fromkeys(str(each) for run in found.runs for each in run.report.warnings):
        output.say(("  warning: ", "yellow"), warning)


def _due(text: str | None) -> str | None:
    return text and output.moment(datetime.fromisoformat(text))


def _outcome(outcome: str | None, assumed: bool) -> output.Part:
    return (
        (f"{outcome} (assumed)", "yellow") if assumed and outcome not in (None, "next") else outcome
    )


def _ending(run: "DryRun") -> str:
    if run.failure is None:
        return f"ends at {run.ended_at}"
    return f"fails at {run.failure.node} with {fault(run.failure)}"
