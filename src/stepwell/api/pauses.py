"""`wf.definitions.pause` and `resume`."""

from stepwell.workflows.definitions import editing
from stepwell.workflows.engine.audit import By
from stepwell.workflows.repair import definitions
from stepwell.workflows.store.database import Caller

from .definitions import Definitions


class PausableDefinitions(Definitions):
    def pause(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Hold all its instances. Starts are still accepted, and wait at the trigger."""
        with self.runtime.transaction(session) as tx:
            definitions.pause(tx, editing.lock(tx, key, self._owner(owner)), By.of(user, reason))

    def resume(
        self,
        key: str,
        owner: object = None,
        *,
        user: object = None,
        reason: str | None = None,
        session: Caller = None,
    ) -> None:
        """Instances that were paused one by one stay so."""
        with self.runtime.transaction(session) as tx:
            locked = editing.lock(tx, key, self._owner(owner))
            definitions.resume(self.runtime, tx, locked, By.of(user, reason))
