"""Which visits a message's process takes: those that it names, or others whose turn it is."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..db.connect import DatabaseUnavailable
from ..db.transaction import Transaction
from ..engine.outages import persist
from ..engine.runtime import UnreadableVersion
from ..engine.state.apply import apply
from ..engine.state.decide import put_back
from ..store import claims, due
from ..store.claims import Lease
from ..store.floors import BEGINNING, Floors, Scan
from ..store.instances import Instance
from .claim import Claim, Source
from .lease import ProcessLease

log = logging.getLogger("stepwell")

OVERTAKES = 9  # in a row, after which a message is taken as it comes
# Seconds between refreshes of the floor. Only turns and priorities depend on it, and so a backlog.
_BUSY_REFRESH, _IDLE_REFRESH = 0.1, 10.0


class Claimer:
    def __init__(self, lease: ProcessLease) -> None:
        self._lease, self._runtime = lease, lease.runtime
        self._overtaken = 0  # messages in a row in whose place it took other work
        self._turn = self._served = ""  # the owner whose turn came last, and the last served
        self._floors = Floors(Scan.READY)
        self._has_one_owner = False  # under an old snapshot, since the floor was refreshed

    def claim(self, named: Sequence[str], source: Source, *, in_demand: bool) -> list[Claim]:
        """Work that is more urgent, or another owner's, may take the message's place.

        The message is then sent again, so that every ready visit stays named by one.
        """
        queue, taken = source.queue, []
        if queue:
            self._refresh_floor(_BUSY_REFRESH if in_demand else _IDLE_REFRESH)
        urgent_on = queue if self._overtaken < OVERTAKES else None
        take = partial(claims.first, queue=urgent_on, floor=self._floors[Scan.READY])
        for instance_id in (*self._in_turn(queue if in_demand else None, named), named[0]):
            if taken := self._take(partial(take, instance_id=instance_id), source):
                break
        if taken and taken[0].state.id != named[0]:
            self._overtaken += 1
            self._send_again(named)
        else:
            self._overtaken = 0
            if named[1:]:
                try:
                    taken += self._take(partial(claims.named, instance_ids=named[1:]), source)
                except Exception:  # the first is claimed, and must still run
                    log.exception("A message's other visits are left to the sweep")
        if taken:
            self._served = taken[0].origin.owner
        return taken

    def _refresh_floor(self, interval: float) -> None:
        if not self._floors.is_newer_than(interval):
            self._has_one_owner = False
            with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
                self._floors.refresh(tx)

    def _in_turn(self, queue: str | None, named: Sequence[str]) -> list[str]:
        """A broker is first in, first out, so every other message goes to the next owner."""
        turn, floor = None, self._floors[Scan.READY]
        if queue and self._overtaken in (0, OVERTAKES) and not self._has_one_owner:
            with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
                turn = claims.next_turn(tx, queue, self._turn, floor)
            # To find that out took a pass over the index pages of every other owner's dead rows.
            self._has_one_owner = floor > BEGINNING and (turn is None or turn.owner == self._turn)
        if turn is None:
            return []
        self._turn = turn.owner
        passed_over = turn.owner != self._served and turn.instance_id not in named
        return [turn.instance_id] if passed_over else []

    def _send_again(self, instance_ids: Sequence[str]) -> None:
        with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
            if hints := due.take_again(tx, instance_ids):  # or else the sweep resends them
                tx.after_commit(lambda: self._runtime.dispatcher.send(hints))

    def _take(
        self, statement: Callable[[Transaction, Lease], list[Instance]], source: Source
    ) -> list[Claim]:
        def attempt(_repeated: bool) -> list[Claim]:
            self._lease.renew()
            with self._lease.claiming() as lease, self._runtime.database.open() as tx:
                opened = (self._open(tx, each, source) for each in statement(tx, lease))
                return [each for each in opened if each]

        return persist(attempt, self._runtime.settings.lease)

    def _open(self, tx: Transaction, instance: Instance, source: Source) -> Claim | None:
        runtime = self._runtime
        try:
            program = runtime.program(tx, instance.origin.version_id)
        except UnreadableVersion as error:
            apply(runtime, tx, [put_back(*instance, error.message, runtime.clock.now())])
            return None
        return Claim(runtime, program, runtime.observer.claimed(tx, instance), source)
