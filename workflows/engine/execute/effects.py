"""Carrying out the effects that steps and escalations ask for, once each."""

from typing import Any

import msgspec
from sqlalchemy.orm import Session

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...language.jsondata import plain_object
from ...steps.results import Complete, Effect, Fail, SetField, StartChild, Wait
from ...store.definitions import DefinitionRow
from ...store.instances import Instance
from ...store.rows import Ancestor, subject_key
from ...subjects.sources import Reader
from ..runtime import Runtime
from ..start import starts
from ..state import commands as c
from ..state import matching
from .attempt import Attempt

_LACKS = ("unknown_subject_type", "unknown_form", "unreadable_version")


class LackingHere(StepwellError):
    """This process lacks what a child needs, as in a rolling deploy. Another may have it."""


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
    matching.wake_waiters_on_commit(
        runtime, tx, c.SUBJECT_CHANGED, subject_key(source.name, origin.subject_id)
    )
    return Complete(output=effect.output)


def _start_child(attempt: Attempt, tx: Transaction, effect: StartChild) -> Complete | Wait:
    child_id = start_child(attempt, tx, effect)
    output = {"instance": child_id}
    return Wait(child=child_id, output=output) if effect.wait else Complete("started", output)


def check_depth(attempt: Attempt, definition: str) -> None:
    depth, limit = attempt.origin.depth + 1, attempt.runtime.settings.max_depth
    if depth > limit:
        raise StepwellError(
            "nesting_depth_exceeded",
            f"{definition} would be a child at depth {depth};"
            f" the limit is {limit} (STEPWELL_MAX_DEPTH)",
        )


def start_child(
    attempt: Attempt, tx: Transaction, effect: StartChild, offered: dict[str, Any] | None = None
) -> str | None:
    """Gives the child's id. In a dry run it is only checked, and has none.

    Of the inputs that are `offered`, it gets those that it declares, or all if it declares none.
    """
    check_depth(attempt, effect.definition)
    try:
        with Reader(attempt.runtime.database, tx) as reader:
            started = _start(attempt, tx, reader, effect, offered or {})
    except StepwellError as error:
        if error.code in _LACKS:
            raise LackingHere(error.code, error.message) from error
        raise
    if started.skipped:
        raise StepwellError(
            "child_not_started", f"{effect.definition} was skipped ({started.skipped})"
        )
    return started.id


def _start(
    attempt: Attempt, tx: Transaction, reader: Reader, effect: StartChild, offered: dict[str, Any]
) -> starts.Started:
    runtime, origin, settings = attempt.runtime, attempt.origin, attempt.runtime.settings
    owner = origin.owner

    def find() -> DefinitionRow:  # an owner's definition starts only that owner's
        app_wide = not attempt.program.owner
        return starts.find_definition(tx, effect.definition, owner, app_wide=app_wide)

    definition, subject = find(), None
    runtime.subjects.refuse_if_private(definition.subject_type, definition.owner)
    if definition.subject_type and effect.subject == "same":
        if attempt.subject is None:  # a map's wait check found a child that took none, a moment ago
            attempt.load_subject()
        subject = attempt.subject
    elif definition.subject_type and effect.subject == "field":
        if attempt.simulating and owner and runtime.subjects.is_private(definition.subject_type):
            return starts.Started(None, created=False)  # the owner may have made the id up
        subject = runtime.subjects.find(reader, (definition.subject_type, effect.subject_id), owner)
    if subject and not owner:  # as in any start, an app-wide run takes its subject's owner
        owner = subject.owner
    if owner != origin.owner:
        definition = find()
    if offered and definition.version_id:
        declared = runtime.program(tx, definition.version_id).graph.inputs
        offered = {name: offered[name] for name in offered if name in declared or not declared}
    request = starts.Start(
        effect.definition,
        owner=owner,
        subject=subject,
        input=plain_object(
            effect.input | offered,
            "input",
            "invalid_trigger_input",
            settings.max_input_bytes,
            decimals=True,
        ),
        user=origin.starter,
        chain=attempt.state.chain,
        cause=Ancestor.of(attempt.state.id, origin),
        parent=Instance(origin, attempt.state),
        awaited=effect.wait,
        check_only=attempt.simulating,
    )
    found = [definition]
    return starts.start(runtime, tx, reader, request, lambda: found.pop() if found else find())
