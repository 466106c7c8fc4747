"""An attempt that runs at a given time, on a copy of its subject, and has no effects."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from ...engine.execute.attempt import Attempt
from ...engine.execute.once import Ledger
from ...engine.runtime import Runtime
from ...engine.state.program import Program
from ...store.rows import Origin, State
from ...subjects.sources import Subject


@dataclass(frozen=True, slots=True)
class SubjectCopy(Subject):
    """A record, or for a sample none, under the fields that were given or have been written."""

    written: dict[str, Any] = field(default_factory=dict)
    is_sample: bool = False

    @classmethod
    def of(cls, real: Subject) -> "SubjectCopy":
        return cls(real.type, real.id, real.owner, real.value, real.fields)

    def raw(self, name: str) -> object:
        if name in self.written or self.is_sample:
            return self.written.get(name)
        return Subject.raw(self, name)


class _NoEffects(Ledger):
    def run(self, key: str, fn: Callable[[Session], Any]) -> None:
        return None


class DryAttempt(Attempt):
    simulating = True
    subject: SubjectCopy | None

    def __init__(
        self,
        runtime: Runtime,
        program: Program,
        origin: Origin,
        state: State,
        outputs: dict[str, Any],
        subject: SubjectCopy | None,
        now: datetime,
    ) -> None:
        super().__init__(runtime, program, origin, state, outputs)
        self.ledger = _NoEffects(runtime, self.reader, state, self.timeout)
        self.subject, self._now = subject, now

    def now(self) -> datetime:
        return self._now
