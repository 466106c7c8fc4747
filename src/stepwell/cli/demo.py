"""`demo`: the packaged example on a real worker and beat, in a folder that is then deleted."""

import os
import tempfile
import time
from contextlib import chdir, closing
from typing import TYPE_CHECKING

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import AsJson
from .processes import Services, stopping_on_signals

if TYPE_CHECKING:
    from stepwell.demo.story import Line

_PATIENCE = 60.0


def demo(as_json: AsJson = False) -> None:
    """Run an example on a real worker and beat. Needs no setup."""
    for name in list(os.environ):
        if name.upper().startswith(("STEPWELL_", "CELERY_")):
            del os.environ[name]
    with (
        stopping_on_signals(),
        tempfile.TemporaryDirectory(prefix="stepwell-demo-") as folder,
        chdir(folder),
    ):
        os.environ["TMPDIR"] = folder  # a worker that is killed leaves its pool's files there
        services = Services("stepwell.demo.app:wf", concurrency=1, grace=0)
        try:
            with services:
                _run(services, as_json)
        except StepwellError as error:
            error.details["log"] = log = [f"{name} | {line}" for name, line in services.new_lines()]
            for line in () if as_json else log:
                output.say(line, stderr=True)
            raise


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
