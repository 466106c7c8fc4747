"""`demo`: the packaged example on a real worker and beat, in a folder that is then deleted."""

import logging
import os
import tempfile
import time
from contextlib import chdir, closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output, web_server
from .options import AsJson
from .processes import Services, stopping_on_signals

if TYPE_CHECKING:
    from stepwell.demo.story import Line

_PATIENCE = 60.0


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Leave the console running, with example data.")
    ] = False,
    port: web_server.LocalPort = None,
    as_json: AsJson = False,
) -> None:
    """Run an example on a real worker and beat. Needs no setup."""
    if port is not None and not serve:
        raise StepwellError("usage", "--port needs --serve")
    for name in list(os.environ):
        if name.upper().startswith(("STEPWELL_", "CELERY_")):
            del os.environ[name]
    with (
        stopping_on_signals(),
        tempfile.TemporaryDirectory(prefix="stepwell-demo-") as folder,
        chdir(folder),
    ):
        os.environ["TMPDIR"] = folder  # a worker that is killed leaves its pool's files there
        services = Services(f"stepwell.demo.{'office' if serve else 'app'}:wf", 1, grace=0)
        try:
            if serve:
                _serve(services, port, as_json)
            else:
                with services:
                    _run(services, as_json)
        except StepwellError as error:
            error.details["log"] = log = [f"{name} | {line}" for name, line in services.new_lines()]
            for line in () if as_json else log:
                output.say(line, stderr=True)
            raise


def _serve(services: Services, port: int | None, as_json: bool) -> None:
    from stepwell.demo.office import VISITOR, wf
    from stepwell.demo.office_week import fill

    with closing(wf), web_server.listen_locally(port) as listener:
        output.say("Running a week of example work, in a temporary folder.", stderr=as_json)
        logging.getLogger("stepwell").setLevel(logging.ERROR)  # some steps are meant to fail
        fill(wf)
        url = web_server.url_of(listener)
        with services, web_server.serving(wf, listener), suppress(KeyboardInterrupt):
            # Not a single-use link, since no command can reach this database to make another.
            token = wf.tokens.create(VISITOR, "operator", label="demo").secret
            link = f"{url}/#/sign-in?token={token}"
            if as_json:
                output.print_json({"url": url, "link": link, "token": token})
            else:
                output.say(f"Serving on {url}. Ctrl-C stops it and deletes the data.")
                output.say(f"Sign in as {VISITOR}: {link}")
            while True:
                services.check()
                time.sleep(0.2)


def _run(services: Services, as_json: bool) -> None:
    began = time.monotonic()
    if not as_json:
        output.say("Starting a Celery worker and beat on SQLite, in a temporary folder.")

    from stepwell.demo.app import wf
    from stepwell.demo.story import Story

    from .details import fault, instance_json

    def pause() -> None:
        services.check()
        if time.monotonic() - began > _PATIENCE:
            raise StepwellError("demo_failed", f"the run did not end in {_PATIENCE:g} seconds")
        time.sleep(0.02)

    with closing(wf), closing(Story(wf)) as story:
        while not services.ready:
            pause()
        for line in story.tell(pause):
            if not as_json:
                _print(line)
        instance = story.instance
        if instance.status != "completed":
            why = fault(instance.failure)
            raise StepwellError("demo_failed", f"the run ended as {instance.status}: {why}")
        if as_json:
            output.print_json(instance_json(wf, instance))
        else:
            output.say()
            output.say(("Completed", "bold green"), ": " + " -> ".join(instance.path))
            output.say("Next: put a workflow file in flows/ and run `stepwell dev`.")


def _print(line: "Line") -> None:
    if line.seconds is None:
        output.say()
        output.say((line.text, "bold"))
    else:
        output.say(
            (f"{line.seconds:5.1f}s  ", "dim"),
            (f"{line.node:<13}", "cyan"),
            (f"{line.kind:<10}", "yellow"),
            line.text,
        )
