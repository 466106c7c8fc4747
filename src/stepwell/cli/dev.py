"""`dev`: everything that a laptop needs, in one terminal."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output, web_server
from .definitions import print_synced, sync_unlogged
from .options import App, SignedIn, app_name, open_app
from .processes import Services, stopping_on_signals
from .progress import Progress

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

_TICK = 0.2
_GRACE = 8.0  # seconds; on the file broker even an idle Celery worker takes up to 7 to stop


def dev(
    context: typer.Context,
    user: SignedIn,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="By default flows/, if it exists.")
    ] = None,
    concurrency: Annotated[
        int, typer.Option("--concurrency", "-c", min=1, help="The worker's processes.")
    ] = 2,
    port: web_server.LocalPort = None,
    app: App = None,
) -> None:
    """Run a worker, beat and the console, and publish a folder as it changes."""
    if folder is None and Path("flows").is_dir():
        folder = Path("flows")
    if folder is not None and not folder.is_dir():
        raise StepwellError("source_missing", f"there is no folder {folder}")
    wf = open_app(context, app)
    wf.migrate()
    services = Services(app_name(context, app), concurrency, _GRACE)
    try:
        with stopping_on_signals(), web_server.listen_locally(port) as listener, services:
            with suppress(KeyboardInterrupt), web_server.serving(wf, listener):
                output.say(web_server.sign_in_line(wf, user, web_server.url_of(listener)))
                _follow(wf, services, folder)
            output.say("Stopping the worker and beat...")
    finally:
        _print_log(services)
    output.say("Stopped.")


def _follow(wf: "Workflows", services: Services, folder: Path | None) -> None:
    progress = Progress(wf)
    synced = settled = files = _stamps(folder)
    if folder:
        print_synced(sync_unlogged(wf, folder, True, None), folder)
    announced, complaint = False, ""
    while True:
        _print_log(services)
        services.check()
        if services.ready and not announced:
            watching = f", watching {folder}" if folder else ""
            output.say(("Ready", "bold green"), f": worker and beat{watching}. Ctrl-C stops them.")
            announced = True
        try:
            progress.report()
            # A change counts once it has stood for a tick, as an editor may be halfway through.
            settled, files = files, _stamps(folder)
            if folder and files == settled != synced:
                results = sync_unlogged(wf, folder, True, None)
                print_synced(results, folder)
                synced = files
            complaint = ""
        except StepwellError as error:
            if str(error) != complaint:
                output.warn(complaint := str(error))
        time.sleep(_TICK)


def _stamps(folder: Path | None) -> dict[Path, tuple[int, int]]:
    from stepwell.workflows.authoring.definitions.files import templates_in

    stamps = {}
    for file in templates_in(folder) if folder and folder.is_dir() else ():
        with suppress(OSError):  # gone since it was listed
            facts = file.stat()
            stamps[file] = (facts.st_mtime_ns, facts.st_size)
    return stamps


def _print_log(services: Services) -> None:
    for name, line in services.new_lines():
        output.say((f"{name} | ", "dim"), line)
