"""`start`, `emit` and `signal`."""

from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .details import instance_json, print_instance
from .options import (
    App,
    AsJson,
    Event,
    Input,
    InstanceId,
    Key,
    Owner,
    Payload,
    Subject,
    User,
    open_app,
    read_json,
    read_subject,
)

if TYPE_CHECKING:
    from stepwell.workflows.engine.start.emits import Emitted
    from stepwell.workflows.engine.start.starts import Started

_SKIPS = {
    "subject_type_mismatch": "it needs a --subject of its own type",
    "condition_false": "the trigger's condition is false",
    "subject_busy": "the subject has an active instance",
}


def start(
    context: typer.Context,
    definition: Annotated[str, typer.Argument(metavar="KEY", help="The definition's key.")],
    subject: Subject = None,
    input: Input = None,
    key: Key = None,
    user: User = None,
    owner: Owner = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show it once it has ended; exit 1 unless it completed.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Wait, but no longer than this.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Start an instance."""
    if timeout is not None and not timeout >= 0:
        raise StepwellError("usage", f"--timeout must be 0 or more seconds, not {timeout:g}")
    about, given = read_subject(subject), read_json(input, "--input", numerals=True)
    wf = open_app(context, app)
    started = wf.start(definition, about, given, key, user, owner)
    if not as_json:
        print_started(started)
    if started.id is None or not (wait or timeout is not None):
        if as_json:
            output.print_json(started)
        return
    ended = wf.instances.wait(started.id, timeout)
    if as_json:
        output.print_json(output.jsonable(started) | instance_json(wf, ended))
    else:
        output.say()
        print_instance(wf, ended)
    if ended.status != "completed":
        raise typer.Exit(1)


def emit(
    context: typer.Context,
    event: Event,
    payload: Payload = None,
    subject: Subject = None,
    key: Key = None,
    user: User = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Emit an event, which starts definitions and resumes waits."""
    about, given = read_subject(subject), read_json(payload, "--payload")
    emitted = open_app(context, app).emit(event, given, about, key, user, owner)
    if as_json:
        output.print_json(emitted)
    else:
        print_emitted(emitted)
    if emitted.failed:
        raise typer.Exit(1)


def signal(
    context: typer.Context,
    instance_id: InstanceId,
    event: Event,
    payload: Payload = None,
    key: Key = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Send an event to one instance."""
    given = read_json(payload, "--payload")
    sent = open_app(context, app).signal(instance_id, event, given, key)
    if as_json:
        output.print_json(sent)
    elif not sent.created:
        output.say("A signal with this key was sent before; nothing was done.")
    else:
        output.say(f"Sent {event} to {instance_id}, which keeps it until a wait takes it.")


def print_started(started: "Started") -> None:
    if started.skipped:
        output.say(f"Not started: {_SKIPS.get(started.skipped, started.skipped)}.")
    elif started.created:
        output.say(f"Started {started.id}")
    else:
        output.say(f"Started before with this key: {started.id}")


def print_emitted(emitted: "Emitted") -> None:
    if not emitted.created:
        output.say("An event with this key was emitted before; nothing was done.")
        return
    output.say(f"Emitted: {len(emitted.started)} started, {emitted.resumed} resumed.")
    for instance_id in emitted.started:
        output.say(f"Started {instance_id}")
    for definition, reason in emitted.skipped.items():
        output.say(f"{definition} was skipped: {_SKIPS.get(reason, reason)}.")
    for definition, error in emitted.failed.items():
        output.say(("error: ", "red"), f"{definition} did not start: {error}")
