"""An attempt that can say which data its step has been given."""

from typing import Any

from ...steps.context import StepContext
from .attempt import Attempt


class WatchedAttempt(Attempt):
    _context: StepContext | None = None

    def context(self) -> StepContext:
        self._context = super().context()
        return self._context

    def close(self) -> None:
        """The context refers back to the attempt, and collecting such cycles is slow."""
        self._context = None

    def known_data(self) -> tuple[Any, ...]:
        """Reads nothing from the database, so it is safe to call while a record is logged."""
        origin, state, record = self.origin, self.state, self.subject and self.subject.value
        return (
            getattr(record, "__dict__", record),  # of a mapped object, what is loaded
            origin.input,
            origin.trigger,
            self.node.config,
            self._context and self._context.resolved_so_far,
            state.live_input,
            state.live_output,
            state.signal and state.signal.payload,
            *list(self._outputs.values()),
        )
