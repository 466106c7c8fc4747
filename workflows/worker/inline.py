"""Running visits in this process, with no broker."""

import threading
from collections import deque
from collections.abc import Sequence

from ..db.database import waiting_for_locks
from ..engine.observer import Trace
from ..engine.runtime import Runtime
from ..store.rows import Hint
from .claim import Source
from .process import Worker, deliver_due


class LocalQueue:
    """Keeps messages until `drain` is called."""

    def __init__(self, runtime: Runtime, trace: Trace) -> None:
        self._runtime, self._source = runtime, Source(trace)
        self._shared: deque[Hint | None] = deque()

    @property
    def messages(self) -> deque[Hint | None]:
        """None stands for the outbox."""
        return self._shared

    def send(self, hints: Sequence[Hint]) -> None:
        self.messages.extend(hints)

    def send_outbox(self) -> None:
        self.messages.append(None)

    def drain(self) -> None:
        while self.messages:
            if hint := self.messages.popleft():
                self._runtime.local(Worker).answer([hint.instance_id], self._source)
            else:
                deliver_due(self._runtime)
        self._runtime.observer.drained()


class InlineDispatcher(LocalQueue):
    """Runs each message in the thread that sent it; one sent meanwhile waits its turn."""

    def __init__(self, runtime: Runtime, trace: Trace) -> None:
        super().__init__(runtime, trace)
        self._thread = threading.local()

    @property
    def messages(self) -> deque[Hint | None]:
        messages: deque[Hint | None] = vars(self._thread).setdefault("messages", deque())
        return messages

    def send(self, hints: Sequence[Hint]) -> None:
        super().send(hints)
        self.drain()

    def send_outbox(self) -> None:
        super().send_outbox()
        self.drain()

    def drain(self) -> None:
        if not getattr(self._thread, "draining", False):
            self._thread.draining = True
            try:
                with waiting_for_locks(True):  # also when a sweep sent the message
                    super().drain()
            finally:
                self._thread.draining = False
