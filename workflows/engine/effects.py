"""Carrying out the effects that steps and escalations ask for, once each."""

from typing import Any

import msgspec
from sqlalchemy import Row
from sqlalchemy.orm import Session

from ..language.errors import StepwellError
from ..language.jsondata import plain_object
from ..steps.results import Complete, Effect, Fail, SetField, StartChild, Wait
from ..store.instances import Instance
from ..store.rows import subject_key
from ..store.transaction import Transaction
from . import commands as c
from . import matching, starts
from .attempt import Attempt
from .runtime import Runtime
from .sources import Reader


class _Failed(Exception):
    """Rolls the transaction back, so that a retry performs the effects again."""

    def __init__(self, result: Fail) -> None:
        self.result = result


def install(runtime: Runtime) -> None:
    runtime.performers |= {SetField: _set_field, StartChild: _start_child}


def perform(attempt: Attempt, key: str, effects: list[Effect]) -> Complete | Wait | Fail:
    """Perform all in one transaction, once for `key`. Gives the last result, with every output."""
    runtime = attempt.runtime

    def write(session: Session) -> Any:
        tx = runtime.database.join(session)
        output: dict[str, Any] = {}
        for effect in effects:
            result = runtime.performers[type(effect)](attempt, tx, effect)
            if isinstance(result, Fail):
                raise _Failed(result)
            result.output = output = output | result.output
        return {"waits": isinstance(result, Wait), "result": msgspec.to_builtins(result)}

    state = attempt.state
    try:
        stored = attempt.ledger.run(f"{key}:{attempt.key_node}:{state.visit}", write)
    except _Failed as failed:
        return failed.result
    kind: type[Complete | Wait] = Wait if stored["waits"] else Complete
    return msgspec.convert(stored["result"], kind)


def _set_field(attempt: Attempt, tx: Transaction, effect: SetField) -> Complete:
    runtime, origin = attempt.runtime, attempt.origin
    source = runtime.subjects.source(origin.subject_type)
    source.write(Reader(runtime.database, tx), origin.subject_id, effect.name, effect.value)
    matching.poke(runtime, tx, c.SUBJECT_CHANGED, subject_key(source.name, origin.subject_id))
    return Complete(output=effect.output)


def _start_child(attempt: Attempt, tx: Transaction, effect: StartChild) -> Complete | Wait:
    child_id = start_child(attempt, tx, effect)
    output = {"instance": child_id}
    return Wait(child=child_id, output=output) if effect.wait else Complete("started", output)


def start_child(attempt: Attempt, tx: Transaction, effect: StartChild) -> str | None:
    """Gives the child's id. In a dry run it is only checked, and has none."""
    runtime, origin, settings = attempt.runtime, attempt.origin, attempt.runtime.settings
    if origin.depth >= settings.max_depth:
        raise StepwellError(
            "nesting_depth_exceeded",
            f"{effect.definition} would be a child at depth {origin.depth + 1};"
            f" the limit is {settings.max_depth} (STEPWELL_MAX_DEPTH)",
        )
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
        check_only=attempt.simulating,
    )
    started = starts.start(runtime, tx, reader, request, find)
    if started.skipped:
        raise StepwellError(
            "child_not_started", f"{effect.definition} was skipped ({started.skipped})"
        )
    return started.id
