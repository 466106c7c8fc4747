"""`migrate`, `doctor`, `prune`, and the export and erasure of data."""

import json
import os
import re
import sys
from contextlib import nullcontext
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated, TextIO

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import (
    App,
    AsJson,
    Operator,
    Owner,
    Reason,
    Subject,
    open_app,
    read_subject,
    warn_without_app,
)

Dry = Annotated[bool, typer.Option("--dry", help="Only count.")]

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_COLOURS = {"error": "red", "warning": "yellow", "note": "dim"}

commands = typer.Typer()


@commands.command()
def migrate(context: typer.Context, app: App = None, as_json: AsJson = False) -> None:
    """Create or upgrade the tables."""
    from stepwell.workflows.db.connect import place_of

    wf = open_app(context, app)
    wf.migrate()
    database = place_of(wf.database_url)
    output.report({"database": database}, f"{database} is up to date.", as_json)


@commands.command()
def doctor(
    context: typer.Context,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    deep: Annotated[
        bool, typer.Option("--deep", help="Check every instance's history against its graph.")
    ] = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Check the database, the broker, the workers and the stored work."""
    diagnosis = open_app(context, app).doctor(deep=deep)
    passes = diagnosis.passes(strict=strict)
    if as_json:
        output.print_json({"passes": passes, "findings": diagnosis.findings})
    else:
        for each in diagnosis.findings:
            output.say(
                (f"{each.severity}: ", _COLOURS[each.severity]), f"{each.code}: ", each.message
            )
            output.say(f"  {each.advice}")
        if diagnosis.passes(strict=True):
            output.say(("No errors or warnings.", "green"))
    if not passes:
        raise typer.Exit(1)


@commands.command()
def prune(
    context: typer.Context,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Such as 12h, 30d or 8w; else the retention.")
    ] = None,
    dry: Dry = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Delete ended instances and spent events."""
    age = None if older_than is None else _read_age(older_than)
    with output.progress_bar("Pruning") as progress:
        pruned = open_app(context, app).prune(age, dry=dry, progress=progress)
    if as_json:
        output.print_json(asdict(pruned) | {"dry": dry})
    else:
        _print_counts("Would delete" if dry else "Deleted", asdict(pruned), "Nothing to prune.")


@commands.command("export-data")
def export_data(
    context: typer.Context,
    owner: Owner = None,
    subject: Subject = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A new file to write.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Write all that is held on an owner or a subject, as JSON Lines."""
    rows = open_app(context, app).export_data(owner=owner, subject=read_subject(subject))
    count = 0
    with _create(file) if file else nullcontext(sys.__stdout__) as stream:
        for row in rows:
            print(json.dumps(row), file=stream)
            count += 1
        print(end="", file=stream, flush=True)
    if file and as_json:
        output.print_json({"file": file, "rows": count})
    else:
        output.say(f"Rows exported: {count}", stderr=True)


@commands.command()
def erase(
    context: typer.Context,
    user: Operator,
    owner: Owner = None,
    subject: Subject = None,
    dry: Dry = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Delete all that is held on an owner or a subject."""
    wf, about = open_app(context, app), read_subject(subject)
    erased = wf.erase(owner=owner, subject=about, dry=True)
    if (dry or not yes) and not as_json:
        _print_counts("Would erase", erased.rows, "Nothing is held.", erased.cancelled)
        if erased.paused:
            output.say(f"Would pause, as they may read erased values: {len(erased.paused):,}")
    if erased.cancelled:
        warn_without_app(context, app, "no listener of yours is called")
    if not dry and (yes or (erased.rows and _confirmed(as_json))):
        with output.progress_bar("Erasing") as progress:
            erased = wf.erase(
                owner=owner, subject=about, user=user, reason=reason, progress=progress
            )
        if not as_json:
            _print_counts("Erased", erased.rows, "Nothing was held.", erased.cancelled)
        if erased.failed_calls:
            output.warn(f"cancel hooks or listeners that raised: {erased.failed_calls}")
        if erased.paused:
            paused = ", ".join(erased.paused)
            output.warn(f"resume or cancel these, paused as they may read erased values: {paused}")
    if as_json:
        output.print_json(asdict(erased) | {"dry": dry})


def _confirmed(as_json: bool) -> bool:
    if as_json or not sys.stdin.isatty():
        raise StepwellError("usage", "erasing cannot be undone; add --yes, or --dry to only count")
    if not typer.confirm("Erase it for good?"):
        raise typer.Exit(1)
    return True


def _print_counts(heading: str, counts: dict[str, int], otherwise: str, active: int = 0) -> None:
    rows = [(f"  {name.replace('_', ' ')}", f"{n:,}") for name, n in counts.items() if n]
    output.say(f"{heading}:" if rows else otherwise)
    if rows:
        output.table(None, rows)
    if active:
        output.say(f"Active instances among them, cancelled first: {active:,}")


def _read_age(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([0-9]{1,6})([hdw])", text)):
        raise StepwellError("usage", f'--older-than must be like 12h, 30d or 8w, not "{text}"')
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def _create(file: Path) -> TextIO:
    """Only its owner may read it."""
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise StepwellError("usage", f"--output {file}: {error.strerror}") from error
    return os.fdopen(descriptor, "w", encoding="utf-8")
