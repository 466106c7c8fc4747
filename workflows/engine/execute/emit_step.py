"""Performing `stepwell.emit`."""

from ...db.transaction import Transaction
from ...steps.emit import OWNERS_PREFIX, EmitEvent
from ...steps.results import Complete
from ...subjects.sources import Reader
from ..runtime import Runtime
from ..start import emits
from .attempt import Attempt


def install(runtime: Runtime) -> None:
    runtime.performers[EmitEvent] = _emit
    runtime.names["emit_prefix"] = lambda _open, owner: [OWNERS_PREFIX] if owner else []


def _emit(attempt: Attempt, tx: Transaction, effect: EmitEvent) -> Complete:
    runtime, origin = attempt.runtime, attempt.origin
    emitted = emits.emit(
        runtime,
        tx,
        Reader(runtime.database, tx),
        effect.event,
        effect.payload,
        subject=attempt.subject if effect.about_subject else None,
        owner=origin.owner,
        key=None,
        user=origin.starter,
    )
    failed = {key: error.code for key, error in emitted.failed.items()}
    return Complete(output={"id": emitted.id, "started": emitted.started, "failed": failed})
