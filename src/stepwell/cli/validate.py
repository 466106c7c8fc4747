"""`validate`."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, AsJson, Owner, open_app

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows
    from stepwell.workflows.authoring.definitions.files import Document
    from stepwell.workflows.language.validation import Report


def validate(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Templates, folders or bare graphs.")
    ],
    subject_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="For bare graphs; a template names its own.")
    ] = None,
    portable: Annotated[
        bool, typer.Option("--portable", help="Also report all that v1 lacks.")
    ] = False,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Check workflow files as publishing would, and store nothing."""
    checked = list(_check(open_app(context, app), paths, subject_type, owner, portable))
    if as_json:
        output.print_json([{"file": file, **report.to_dict()} for file, report in checked])
    else:
        for file, report in checked:
            output.say(f"{file}: ", output.status("valid" if report.valid else "invalid"))
            print_issues(report, file)
    if not all(report.valid for _, report in checked):
        raise typer.Exit(1)


def print_issues(report: "Report", file: Path | None = None) -> None:
    for issue in report.issues:
        colour = "red" if issue.severity == "error" else "yellow"
        place = f"{issue.place_in(file)}: " if file and issue.line else ""
        output.say(f"  {place}", (f"{issue.severity}: ", colour), str(issue))


def _check(
    wf: "Workflows", paths: list[Path], subject_type: str | None, owner: str | None, portable: bool
) -> Iterator[tuple[Path, "Report"]]:
    from stepwell.workflows.authoring.definitions.files import report_of

    @cache
    def reports(source: Path) -> dict[Path, "Report"]:
        return {
            each.file or source: each.report
            for each in wf.definitions.check(source, owner, portable=portable)
        }

    # With flows/*.json, a parent must find a child that is not stored yet, as it does with flows/.
    named = Counter(path.parent for path in set(paths))
    for path in dict.fromkeys(paths):
        try:
            if bare := _bare_graph(wf, path):
                graph = {key: part for key, part in bare.value.items() if key != "$schema"}
                yield (
                    path,
                    bare.located(wf.validate(graph, subject_type, owner=owner, portable=portable)),
                )
            elif named[path.parent] > 1 and path in reports(path.parent):
                yield path, reports(path.parent)[path]
            elif reports(path):
                yield from reports(path).items()
            else:
                raise StepwellError("source_missing", f"there is no .json or .yaml file in {path}")
        except StepwellError as error:
            if error.code != "source_missing":
                raise
            yield path, report_of(error)


def _bare_graph(wf: "Workflows", path: Path) -> "Document | None":
    from stepwell.workflows.authoring.definitions.files import Document
    from stepwell.workflows.language.templates import is_bare_graph

    try:
        document = Document.read(path, wf.settings)
        return document if is_bare_graph(document.value) else None
    except StepwellError:  # checking it as a template reports why
        return None
