"""Taking a webhook or a notification through its attempts. No transaction is open while it is sent.

The outbox claims each entry, keeps its due time and gives owners their turns. This adds the three
things that the docs promise of a delivery and the outbox does not do:

- It ends. The outbox repeats an entry for ever; a delivery has a fixed list of pauses, a status
  that users see, and can be resent. Each retry is just a later outbox entry.
- A resend overtakes what is under way. An entry names a delivery and its `turn`, which every
  result, wait and resend raises, so a repeated or overtaken entry does nothing.
- A destination is spared. The outbox limits one process's threads; the claim here holds the whole
  fleet to one request at a time for an endpoint, and lets a slow endpoint or channel rest.

A delivery that finds its destination taken is put off until that claim runs out, which it does
even if the worker dies. Usually it goes sooner: each attempt that ends wakes the oldest waiter.
"""

import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from ...db.transaction import Transaction
from ...engine.keyring import Keyring
from ...engine.runtime import Runtime, Waiting
from ...engine.state.apply import enqueue
from .queries import destinations
from .queries.progress import Progress, Queued

log = logging.getLogger("stepwell")

SLOW = 0.5  # seconds


@dataclass(frozen=True, slots=True)
class Outcome:
    status: str  # "pending" asks for another attempt
    error: str | None = None
    took: float = 0  # seconds; if SLOW, the destination rests as long
    retry_after: float = 0  # seconds, which can only lengthen the pause


Delivery = TypeVar("Delivery", bound=Queued)
Result = TypeVar("Result", bound=Outcome)


class Deliverer(ABC, Generic[Delivery, Result]):
    kind: ClassVar[str]  # in the outbox
    progress: ClassVar[Progress]
    pauses: ClassVar[tuple[int, ...]]  # seconds between attempts
    one_at_a_time: ClassVar[bool]  # for each destination; otherwise only after it has rested

    @abstractmethod
    def load(self, tx: Transaction, delivery_id: str, turn: int) -> Delivery | None:
        """What `send` needs; None if that turn is over."""

    @abstractmethod
    def secrets(self, delivery: Delivery) -> tuple[str | None, ...]:
        """The stored values that `send` decrypts."""

    @abstractmethod
    def destination(self, delivery: Delivery) -> str: ...

    @abstractmethod
    def send(self, runtime: Runtime, delivery: Delivery) -> Result | Callable[[], Result]:
        """Do all that needs the application's code. Gives the result, or what waits for it."""

    @abstractmethod
    def abandoned(self, message: str) -> Result:
        """The failure of a delivery whose last attempt left no result."""

    @abstractmethod
    def record(self, tx: Transaction, delivery: Delivery, outcome: Result) -> None:
        """Called also when a resend or a twin has overtaken the attempt."""

    def schedule(
        self,
        runtime: Runtime,
        tx: Transaction,
        owner: str,
        delivery_id: str,
        turn: int,
        at: datetime | None = None,
    ) -> None:
        enqueue(runtime, tx, [self.entry(delivery_id, turn)], at, owner=owner)

    @classmethod
    def entry(cls, delivery_id: str, turn: int = 0) -> tuple[str, dict[str, Any]]:
        return cls.kind, {"delivery": delivery_id, "turn": turn}

    def deliver(self, runtime: Runtime, entry: dict[str, Any]) -> Waiting | None:
        with runtime.database.open() as tx:
            delivery = self.load(tx, entry["delivery"], entry["turn"])
            if delivery:  # without their key the entry stays in the outbox, and uses no attempt
                runtime.feature(Keyring).check(*self.secrets(delivery))
            attempts = self._begin(runtime, tx, delivery) if delivery else None
        if delivery is None or attempts is None:
            return None
        most = len(self.pauses) + 1
        end = partial(self._end, runtime, delivery, min(attempts, most))
        if attempts > most:
            end(self.abandoned("the worker stopped during the last attempt"))
        elif callable(sent := self.send(runtime, delivery)):
            return lambda: end(sent())
        else:
            end(sent)
        return None

    def _end(self, runtime: Runtime, delivery: Delivery, attempts: int, outcome: Result) -> None:
        with runtime.database.open() as tx:
            tx.atomic()
            now, destination = tx.now(), self.destination(delivery)
            rests_until = now + timedelta(seconds=outcome.took) if outcome.took >= SLOW else None
            free = destinations.release(tx, destination, _claim(delivery), rests_until)
            self.record(tx, delivery, outcome)
            self._settle(runtime, tx, delivery, attempts, outcome, now)
            if free and (waiter := self.progress.wake_oldest(tx, destination, rests_until or now)):
                self.schedule(runtime, tx, waiter.owner, waiter.id, waiter.turn, rests_until)

    def _begin(self, runtime: Runtime, tx: Transaction, delivery: Delivery) -> int | None:
        """The attempt's number, or None if it is not to be made now."""
        tx.atomic()
        name, claim = self.destination(delivery), _claim(delivery)
        state = destinations.lock(tx, name)
        # An entry that meets its own claim was handed on by the outbox, so its worker is gone.
        until = state.rests_until if state.claim in (None, claim) else state.claimed_until
        if until and until > state.now:
            if self.progress.wait(tx, delivery, name, until):
                self.schedule(runtime, tx, delivery.owner, delivery.id, delivery.turn + 1, until)
            return None
        attempts = self.progress.begin(tx, delivery)
        if attempts and (self.one_at_a_time or state.rests_until):
            longest = timedelta(seconds=runtime.settings.step_timeout)
            destinations.claim(tx, name, claim, state.now + longest)
        return attempts

    def _settle(
        self,
        runtime: Runtime,
        tx: Transaction,
        delivery: Delivery,
        attempts: int,
        outcome: Outcome,
        now: datetime,
    ) -> None:
        status, at = outcome.status, None
        if status == "pending" and attempts > len(self.pauses):
            status = "failed"
        elif status == "pending":
            pause = max(self.pauses[attempts - 1], outcome.retry_after)
            at = now + timedelta(seconds=pause * random.uniform(1, 1 + runtime.settings.jitter))
        if not self.progress.settle(tx, delivery, status, attempts, at):
            return
        if at:
            self.schedule(runtime, tx, delivery.owner, delivery.id, delivery.turn + 1, at)
        if status in ("pending", "failed"):
            fate = "will be tried again" if at else "is given up"
            to = self.destination(delivery)
            log.warning("Delivery %s to %s %s: %s", delivery.id, to, fate, outcome.error)


def _claim(delivery: Queued) -> str:
    return f"{delivery.id}/{delivery.turn}"
