"""The subject that a long map's authoriser sees between two of the map's loads of it."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta

from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...subjects.sources import Subject

_MAPS = 64
_FRESH_FOR = timedelta(minutes=1)


class LastSubjects:
    """This process's. A subject may hold the map's whole list, so loading it is not cheap."""

    def __init__(self, _runtime: Runtime) -> None:
        self._kept: dict[str, tuple[tuple[int, int], datetime, Subject]] = {}
        self._lock = threading.Lock()

    def allows(self, attempt: Attempt, stretch: int) -> bool:
        """Ask with the subject of this stretch of items. Only a yes counts."""
        if kept := self._kept.get(attempt.state.id):
            place, at, subject = kept
            if place == (attempt.state.steps, stretch) and attempt.now() - at < _FRESH_FOR:
                attempt.subject = subject
                with suppress(Exception):  # it is asked again, with the subject as it is now
                    attempt.authorize(attempt.node.type, attempt.context())
                    return True
        return False

    def keep(self, attempt: Attempt, stretch: int) -> None:
        with self._lock:
            self._kept.pop(attempt.state.id, None)
            if attempt.subject:
                place = (attempt.state.steps, stretch)
                self._kept[attempt.state.id] = (place, attempt.now(), attempt.subject)
            if len(self._kept) > _MAPS:
                del self._kept[next(iter(self._kept))]
