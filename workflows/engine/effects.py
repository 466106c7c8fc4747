"""Carrying out the effects that steps and escalations ask for, once each."""

from typing import Any

from sqlalchemy import Row
from sqlalchemy.orm import Session

from ..language.errors import StepwellError
from ..language.jsondata import plain_object
from ..steps.results import Complete, SetField, StartChild, Wait
from ..store.instances import Instance
from ..store.rows import subject_key
from . import commands as c
from . import matching, starts
from .attempt import Attempt
from .sources import Reader


def set_field(attempt: Attempt, effect: SetField) -> Complete:
    runtime, origin = attempt.runtime, attempt.origin

    def write(session: Session) -> None:
        tx = runtime.database.join(session)
        source = runtime.subjects.source(origin.subject_type)
        source.write(Reader(runtime.database, tx), origin.subject_id, effect.name, effect.value)
        subject = subject_key(origin.subject_type, origin.subject_id)
        matching.poke(runtime, tx, c.SUBJECT_CHANGED, subject)

    attempt.ledger.run(f"field:{attempt.state.node}:{attempt.state.visit}", write)
    return Complete(output=effect.output)


def run_child(attempt: Attempt, effect: StartChild) -> Complete | Wait:
    key = f"child:{attempt.state.node}:{attempt.state.visit}"
    child = attempt.ledger.run(key, lambda session: start_child(attempt, session, effect))
    output = {"instance": child}
    return Wait(child=child, output=output) if effect.wait else Complete("started", output)


def start_child(attempt: Attempt, session: Session, effect: StartChild) -> str:
    runtime, origin, settings = attempt.runtime, attempt.origin, attempt.runtime.settings
    if origin.depth >= settings.max_depth:
        raise StepwellError(
            "nesting_depth_exceeded",
            f"{effect.definition} would be a child at depth {origin.depth + 1};"
            f" the limit is {settings.max_depth} (STEPWELL_MAX_DEPTH)",
        )
    tx = runtime.database.join(session)
    reader = Reader(runtime.database, tx)

    owner = origin.owner

    def find() -> Row[Any]:  # an owner's definition starts only that owner's
        app_wide = not attempt.program.owner
        return starts.find_definition(tx, effect.definition, owner, app_wide=app_wide)

    subject_type, subject = find().subject_type, None
    if subject_type and effect.subject == "same":
        subject = attempt.subject
    elif subject_type and effect.subject == "field":
        subject = runtime.subjects.find(reader, (subject_type, effect.subject_id), owner)
    if subject and not owner:  # as in any start, an app-wide run takes its subject's owner
        owner = subject.owner
    request = starts.Start(
        effect.definition,
        owner=owner,
        subject=subject,
        input=plain_object(
            effect.input, "input", "invalid_trigger_input", settings.max_input_bytes
        ),
        user=origin.starter,
        chain=attempt.state.chain,
        parent=Instance(origin, attempt.state),
        awaited=effect.wait,
    )
    started = starts.start(runtime, tx, reader, request, find)
    if started.id is None:
        raise StepwellError(
            "child_not_started", f"{effect.definition} was skipped ({started.skipped})"
        )
    return started.id
