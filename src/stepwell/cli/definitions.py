"""`sync` and `definitions`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output
from .options import App, AsJson, Operator, Owner, Reason, open_app
from .validate import print_issues

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows
    from stepwell.workflows.authoring.definitions.sync import SyncResults


def sync(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A template, or a folder of them.")],
    user: Operator,
    publish: Annotated[bool, typer.Option("--publish", help="Publish the drafts too.")] = False,
    dry: Annotated[
        bool, typer.Option("--dry", help="Tell what would happen; write nothing.")
    ] = False,
    reason: Reason = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Save templates as drafts, and publish them if asked."""
    results = sync_unlogged(
        open_app(context, app), path, publish, owner, dry=dry, user=user, reason=reason
    )
    if as_json:
        entries = [output.jsonable(result) | result.report.to_dict() for result in results]
        for entry in entries:
            del entry["report"]
        output.print_json({"results": entries, "untracked": results.untracked})
    else:
        print_synced(results, path)
        if dry:
            output.say("This was a dry sync; nothing was written.")
    if any(result.status in ("invalid", "failed") for result in results):
        raise typer.Exit(1)


def definitions(
    context: typer.Context,
    deleted: Annotated[bool, typer.Option("--deleted", help="List the deleted ones.")] = False,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List the definitions."""
    found = open_app(context, app).definitions.list(owner, deleted=deleted)
    rows = (
        (
            each.key,
            output.status(each.status),
            ("paused", "yellow") if each.paused else None,
            str(each.version or ""),
            each.subject_type,
            output.moment(each.next_slot_at),
            each.name,
        )
        for each in found
    )
    headings = ["KEY", "STATUS", "PAUSED", "VERSION", "SUBJECT", "NEXT START", "NAME"]
    output.listing(found, headings, rows, "No definitions.", as_json)


def sync_unlogged(
    wf: "Workflows", path: Path, publish: bool, owner: str | None, **more: Any
) -> "SyncResults":
    """The library logs each fault for callers who do not look at the results."""

    def is_not_a_fault(record: logging.LogRecord) -> bool:
        return record.funcName != "sync"

    log = logging.getLogger("stepwell")
    log.addFilter(is_not_a_fault)
    try:
        return wf.definitions.sync(path, publish=publish, owner=owner, **more)
    finally:
        log.removeFilter(is_not_a_fault)


def print_synced(results: "SyncResults", path: Path) -> None:
    if not results:
        output.say(f"There is no .json or .yaml file in {path}.")
    for result in results:
        note = ", replacing a draft" if result.overwrote_draft else ""
        output.say(f"{result.key}: ", output.status(result.status), f" from {result.file}{note}")
        print_issues(result.report, result.file)
    for key in results.untracked:
        output.say(f"{key}: ", output.status("untracked"), f", as it has no file in {path}")
