"""A worker's answer to one message: claim, run, commit, and run on for a short while.

The rules that keep this safe:

- A handler runs only when everything before it in its instance has committed. Steps without side
  effects, and looks at a wait, run in memory and share the next commit.
- A handler runs only when its row is marked as running, and a shift marks one at a time. So every
  call is an attempt on record, and a crash charges at most one that was never called.
- Only step types that have proved quick are claimed together. One that overstays frees the others.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ..steps.contract import StepType
from ..store import claims, due
from ..store.claims import Lease
from ..store.connect import DatabaseUnavailable
from ..store.instances import Instance
from ..store.transaction import Transaction
from . import commands as c
from . import commits, failures, limits, visit
from .apply import apply
from .attempt import Attempt
from .claim import Claim
from .decide import put_back
from .observer import Trace
from .outages import persist
from .runtime import CAUSE, Cause, UnreadableVersion
from .watched import WatchedAttempt
from .worker import Worker

log = logging.getLogger("stepwell")

BATCH = 32
INTAKE = 0.2  # seconds for which a shift takes on work
TIME_SLICE = 0.5  # seconds for which it keeps an instance
OVERSTAY = 0.1  # seconds after which a visit stops holding up its batch
OVERTAKES = 9  # in a row, after which a worker takes a message as it comes


@dataclass(frozen=True, slots=True)
class Place:
    """Where a shift runs. The defaults suit a caller's own process."""

    trace: Trace
    queue: str | None = None  # whose handlers it may run; None for every queue's
    batches: bool = False
    overlaps: bool = False  # whether async steps leave the pool's slot free
    alarm: Callable[[float], object] | None = None  # ends the process in that time; 0 calls it off
    lane: bool = False  # beside the pool's slot, so for async steps only


class Shift:
    def __init__(self, worker: Worker, place: Place, lease: Lease | None = None) -> None:
        self._worker, self._runtime, self._place = worker, worker.runtime, place
        self._lease = lease or worker.new_lease()
        self._runs_on = self._runtime.settings.dispatch != "broker"
        self._began = time.monotonic()
        self._claims: list[Claim] = []
        self._more_ready = worker.is_in_demand
        self._lost_a_reply = False  # to a claim
        self._priority = 0  # of its first claim; it takes on no work of less
        self._owner: str | None = None  # whose visits it last topped up with
        # Held except while a step executes, which is when the watchdog may step in.
        self._lock = threading.Lock()
        self._executing: tuple[Claim, float] | None = None

    def run(self, *instance_ids: str) -> None:
        """Run these instances' ready visits, if they have any, and what else there is room for."""
        self._work(partial(self._answer, instance_ids))

    def _answer(self, named: Sequence[str]) -> None:
        """Work that is more urgent, or another owner's, may take the message's place."""
        worker = self._worker
        for instance_id in (*self._in_turn(named), named[0]):
            queue = self._place.queue
            if queue and worker.overtaken < OVERTAKES:
                self._claim(partial(claims.first, instance_id=instance_id, queue=queue))
            else:
                self._claim(partial(claims.named, instance_ids=[instance_id]))
            if self._claims:
                break
        if self._claims and self._claims[0].state.id != named[0]:
            worker.overtaken += 1
            self._send_again(named)
        else:
            worker.overtaken = 0
            if named[1:]:
                self._claim(partial(claims.named, instance_ids=named[1:]))
        if self._claims:
            first = self._claims[0]
            self._priority, worker.served = first.state.priority or 0, first.origin.owner

    def _in_turn(self, named: Sequence[str]) -> list[str]:
        """A broker is first in, first out, so a busy worker gives every other message to the
        oldest visit of the next owner."""
        worker, queue = self._worker, self._place.queue
        if not (queue and self._more_ready and worker.overtaken in (0, OVERTAKES)):
            return []
        turn = self._next_turn(queue, worker.turn)
        if turn is None:
            return []
        worker.turn = turn.owner
        passed_over = turn.owner != worker.served and turn.instance_id not in named
        return [turn.instance_id] if passed_over else []

    def _next_turn(self, queue: str, after: str) -> claims.Turn | None:
        with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
            return claims.next_turn(tx, queue, after)
        return None

    def _send_again(self, instance_ids: Sequence[str]) -> None:
        with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
            if hints := due.take_again(tx, instance_ids):  # or else the sweep resends them
                tx.after_commit(lambda: self._runtime.dispatcher.send(hints))

    def _work(self, first: Callable[[], object]) -> None:
        outer = CAUSE.set(Cause())  # inline, the caller may itself be a handler
        with self._worker.working(self._shed if self._place.batches else None), self._lock:
            try:
                first()
                self._top_up()
                while self._claims:
                    for claim in self._claims[:]:
                        self._advance(claim)
                    self._call_off_alarm()
                    self._commit(None)
                    self._top_up()
            except BaseException:
                self._claims, self._executing = [], None
                self._worker.abandon(self._lease)
                raise
            finally:
                CAUSE.reset(outer)
                if self._lost_a_reply:
                    self._worker.distrust(self._lease)

    # Claiming

    def _claim(self, take: Callable[[Transaction, Lease], list[Instance]]) -> int:
        held = {claim.state.id: claim.state.revision for claim in self._claims}

        def claim(repeated: bool) -> list[Claim]:
            self._lost_a_reply |= repeated
            self._worker.renew()
            deadline = self._worker.deadline(self._runtime.settings.step_timeout)
            with self._runtime.database.open() as tx:
                found = take(tx, self._lease._replace(deadline=deadline))
                if repeated:
                    found = claims.held(tx, self._lease)
                new = (each for each in found if held.get(each.state.id) != each.state.revision)
                fresh = (self._open(tx, each) for each in new)
                return [each for each in fresh if each]

        claimed = persist(claim, self._runtime.settings.lease)
        again = {claim.state.id for claim in claimed}  # a repair may have taken one from this shift
        self._claims = [each for each in self._claims if each.state.id not in again] + claimed
        return len(claimed)

    def _open(self, tx: Transaction, instance: Instance) -> Claim | None:
        runtime = self._runtime
        try:
            program = runtime.program(tx, instance.origin.version_id)
        except UnreadableVersion as error:
            apply(runtime, tx, [put_back(*instance, error.message, runtime.clock.now())])
            return None
        return Claim(runtime, program, runtime.observer.claimed(tx, instance))

    def _top_up(self) -> None:
        """Take other ready visits, each owner's in turn, for as long as they fill the room.

        A worker that was idle looks only once its message's own work is done.
        """
        queue, quick = self._place.queue, self._worker.pace.quick
        room = BATCH - len(self._claims)
        if not (self._place.batches and self._runs_on and queue and quick):
            return
        if not self._more_ready and (self._claims or self._owner is not None):
            return
        if room < BATCH // 2 or time.monotonic() - self._began > INTAKE:
            return
        if not all(map(self._may_share, self._claims)):
            return
        if self._owner is None:
            self._owner = self._worker.served
        elif turn := self._next_turn(queue, self._owner):
            self._owner = turn.owner
        take = partial(
            claims.ready,
            queue=queue,
            step_types=quick,
            room=room,
            owner=self._owner,
            priority=self._priority,
        )
        self._more_ready = self._claim(take) == room

    # Running

    def _advance(self, claim: Claim) -> None:
        while claim in self._claims and claim.state.token and not claim.needs_commit:
            step = self._step(claim)
            if step is None or not self._is_ours(claim, step):
                return
            state = claim.state
            if limits.to_pass(claim.program, state):
                if claim.pending:
                    return
                self._ask(claim)
                continue
            if self._in_memory(claim, step):
                may_run = state.running or not state.alone
            else:
                may_run = state.running and not claim.pending
            if not may_run:
                return
            self._execute(claim, step)

    def _ask(self, claim: Claim) -> None:
        wanted = limits.to_pass(claim.program, claim.state)
        assert wanted is not None
        self._call_off_alarm()
        attempt = Attempt(self._runtime, claim.program, claim.origin, claim.state, claim.outputs)
        # Noted whatever the answer, since a try whose reply was lost may have queued it.
        asked = msgspec.structs.replace(claim.state.permits or limits.NONE, **{wanted[0]: "asked"})
        claim.state = msgspec.structs.replace(claim.state, permits=asked)
        claim.stored = msgspec.structs.replace(claim.stored, permits=asked)
        try:
            answer = self._runtime.limiter.ask(attempt, *wanted)
        except DatabaseUnavailable as error:
            claim.take(c.PutBack(str(error)))
        except Exception as error:  # its key cannot be read
            claim.take(failures.from_exception(error, self._runtime.settings))
        else:
            claim.state.permits = answer or asked
            if answer is None or answer.held_by:
                claim.take(c.Deferred() if answer else c.Release())

    def _execute(self, claim: Claim, step: StepType) -> None:
        place, probing = self._place, claim.state.wait is not None
        if claim.state.started_at is None:
            claim.take(c.Begin())
        attempt = WatchedAttempt(
            self._runtime, claim.program, claim.origin, claim.state, claim.outputs
        )
        execute = partial(visit.execute, attempt, step)
        began = time.monotonic()
        self._executing = (claim, began)
        self._lock.release()
        try:
            if place.alarm:
                place.alarm(attempt.timeout)
            outcome = self._runtime.observer.visit(
                attempt, execute, None if probing else place.trace
            )
        finally:
            attempt.close()
            took = time.monotonic() - began
            if took >= OVERSTAY:  # after a quick visit it may stay set for the next
                self._call_off_alarm()
            self._lock.acquire()
            self._executing = None
        if step.pure or not (step.is_async or probing or step.limits):
            self._worker.pace.note(step.key, took)
        if claim in self._claims:
            claim.take(outcome)
        else:
            commits.close(self._worker, claim)

    def _call_off_alarm(self) -> None:
        """Before the shift itself waits for the database."""
        if self._place.alarm:
            self._place.alarm(0)

    def _step(self, claim: Claim) -> StepType | None:
        """The live visit's type. If this process lacks what it takes, the visit is put back."""
        state, subject_type = claim.state, claim.origin.subject_type
        if state.paused:
            claim.take(c.Held())
            return None
        if claim.origin.expires_at and claim.origin.expires_at <= self._runtime.clock.now():
            claim.take(c.Deferred())
            return None
        step, forms = self._runtime.catalogue.get(state.step_type), self._runtime.forms
        if step is None:
            lacking = f'step type "{state.step_type}"'
        elif subject_type and subject_type not in self._runtime.subjects.types:
            lacking = f'subject type "{subject_type}"'
        elif (form := claim.program.graph.trigger.config.get("form")) and form not in forms:
            lacking = f'form "{form}"'  # which gives the input its types
        else:
            return step
        if state.stalled_since is None:
            log.warning("%s is put back, since this worker has no %s", state.id, lacking)
        claim.take(c.PutBack(f"the last worker to take it has no {lacking}"))
        return None

    @staticmethod
    def _in_memory(claim: Claim, step: StepType) -> bool:
        return step.pure or claim.state.wait is not None

    def _is_ours(self, claim: Claim, step: StepType) -> bool:
        state, place = claim.state, self._place
        if state.running:
            return True
        if state.steps != claim.first_step and not self._runs_on:
            return False
        if state.step_type == "end":
            return True
        if self._has_had_its_time(claim):
            return False
        if self._in_memory(claim, step):
            return True
        on_queue = place.queue in (None, claim.program.queue(claim.node))
        return on_queue and (step.is_async or not place.lane)

    def _has_had_its_time(self, claim: Claim) -> bool:
        if time.monotonic() - claim.since <= TIME_SLICE:
            return False
        if claim.state.steps == claim.first_step:  # then only if it is still waiting for its batch
            return len(self._claims) > 1 and not claim.pending
        return not (self._place.lane and self._worker.has_spare_lane)

    def _may_share(self, claim: Claim) -> bool:
        state = claim.state
        return state.step_type in self._worker.pace.quick and not (state.alone or state.running)

    # Committing

    def _commit(self, executing: Claim | None) -> None:
        """Commit all that is pending, saying for each instance whether this shift keeps it."""
        lanes = [] if executing else self._arrange()
        try:
            self._store(executing)
        except BaseException:
            for _, lease in lanes:
                self._worker.free_lane()
                self._worker.abandon(lease)
            raise
        for claim, lease in lanes:
            self._hand_to_lane(claim, lease)

    def _arrange(self) -> list[tuple[Claim, Lease]]:
        """Keep the quick visits, or else one other, and mark the handler that runs next.

        Async ones go to lanes, and the rest back.
        """
        lanes, kept, asking = [], [], []
        for claim in self._claims:
            step = self._step(claim) if claim.state.token else None
            if step is None:
                continue
            if not self._is_ours(claim, step):
                claim.take(c.Release())
            elif limits.to_pass(claim.program, claim.state):
                asking.append(claim)
                kept.append((claim, True))
            elif self._wants_lane(claim, step) and self._worker.reserve_lane():
                lanes.append((claim, self._hold(claim, self._worker.new_lease(), running=True)))
            else:
                kept.append((claim, self._in_memory(claim, step)))
        sharing = [
            claim
            for claim, in_memory in kept
            if self._may_share(claim) or (in_memory and not claim.state.alone)
        ]
        staying = sharing or [claim for claim, _ in kept[:1]]
        handlers = (claim for claim, in_memory in kept if claim in staying and not in_memory)
        runs_next = next(handlers, None)
        for claim, _ in kept:
            running = claim is runs_next or (claim.state.alone and claim not in asking)
            if claim not in staying:
                claim.take(c.Release())
            elif running or claim.pending or claim.needs_commit or claim.state.running:
                self._hold(claim, self._lease, running=running)
        return lanes

    def _wants_lane(self, claim: Claim, step: StepType) -> bool:
        return step.is_async and self._place.overlaps and not self._in_memory(claim, step)

    def _hold(self, claim: Claim, lease: Lease, *, running: bool, spent: float = 0) -> Lease:
        timeout = claim.program.timeout(claim.node)
        lease = lease._replace(deadline=self._worker.deadline(timeout - spent))
        claim.take(c.Hold(lease, running))
        return lease

    def _hand_to_lane(self, claim: Claim, lease: Lease) -> None:
        if claim not in self._claims or claim.needs_commit:
            self._worker.free_lane()
        else:
            self._start_lane(claim, lease)

    def _start_lane(self, claim: Claim, lease: Lease) -> None:
        self._claims.remove(claim)
        place = replace(self._place, batches=False, overlaps=False, alarm=None, lane=True)
        lane = Shift(self._worker, place, lease)
        self._worker.run_in_lane(partial(lane._work, partial(lane._claims.append, claim)))

    def _wait_for_row(self, claim: Claim) -> None:
        """Another transaction holds it, so a lane keeps the result and the pool's slot goes on."""
        commits.put_off_timeout(self._runtime, claim)
        if self._place.queue and not self._place.lane and self._worker.reserve_lane():
            if claim.state.token:
                claim.take(c.Release())
            self._start_lane(claim, self._lease)

    def _shed(self) -> None:
        """For the watchdog: when a visit overstays, commit what has finished and free the rest."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            if self._executing is None:
                return
            executing, began = self._executing
            spent = time.monotonic() - began
            if spent < OVERSTAY or executing not in self._claims:
                return
            if executing.state.running and len(self._claims) == 1:
                return
            self._worker.pace.doubt(executing.state.step_type)
            for claim in self._claims:
                if claim is not executing and claim.state.token:
                    claim.take(c.Release())
            if not executing.state.running:
                self._hold(executing, self._lease, running=True, spent=spent)
            self._commit(executing)
        finally:
            self._lock.release()

    def _store(self, executing: Claim | None) -> None:
        pending = [claim for claim in self._claims if claim.pending]
        if not pending:
            return
        began = time.monotonic()
        if self._place.lane:
            stored, locked = self._runtime.local(commits.Together).write(*pending)
        else:
            in_a_call = self._place.queue is None  # whose caller must get an answer
            patience = self._runtime.settings.step_timeout if in_a_call else math.inf
            stored, locked = commits.write(self._runtime, pending, patience)
        late = time.monotonic() - began > OVERSTAY  # then deadlines are set afresh
        for claim in pending:
            if claim.state.id in locked:
                claim.needs_commit = True
                if claim is not executing:
                    self._wait_for_row(claim)
                continue
            state = stored.get(claim.state.id)
            if state and claim is executing:  # its look at a wait may predate the newest nudge
                state.nudges = claim.state.nudges
            claim.state = claim.stored = state or claim.state
            claim.pending = None
            claim.needs_commit, claim.was_late = late and not claim.was_late, late
            if not (state and state.token):
                self._claims.remove(claim)
            if state is None and claim is not executing:
                commits.close(self._worker, claim)
        if self._claims and not executing and all(each.state.id in locked for each in self._claims):
            time.sleep(min((time.monotonic() - self._began) / 20, 0.25))
