"""One run: a site under load, a row of faults, and the checker's verdict."""

import math
import random
import time
import traceback
from collections import Counter, defaultdict, deque
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from stepwell.workflows.db.sql import NOW
from stepwell.workflows.store.tables import instances, outbox
from tests.fleet.waiting import PATIENCE, until
from tests.proof.checker import Crash
from tests.support.servers import Redis

from . import faults, verdict
from .load import WAVE, Load
from .site import WORKERS, Site

i = instances.c

_ACTIVE = i.ended_at.is_(None)
# Being worked on or waiting for a worker, and not asleep in a wait.
_IN_FLIGHT = _ACTIVE & ((i.status == "running") | i.token.is_not(None) | (i.due_at <= NOW))
_TRIES = 5
_CLOCK_ERROR = timedelta(seconds=0.5)  # of a worker, which sets its own by the database's
_SLOW = 3  # seconds of a recovery after which those that are behind are written down


class Hit(NamedTuple):
    in_flight: int  # instances, as the fault fell
    seconds: float  # that recovery took
    bound: float


@dataclass
class Result:
    setup: str
    hits: dict[str, list[Hit]] = field(default_factory=lambda: defaultdict(list))
    violations: list[str] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    seconds: float = 0

    @property
    def faults(self):
        return sum(map(len, self.hits.values()))


def schedule(setup, count, seed, only=None):
    """`count` faults in the shares of the set-up's plan, with each kind before any comes twice."""
    plan = faults.PLANS[setup]
    if only:
        plan = {fault: 1 for fault in plan if fault.__name__ in only}
    turns = [(turn / share, fault) for fault, share in plan.items() for turn in range(count)]
    chosen = [fault for _, fault in sorted(turns, key=lambda turn: turn[0])[:count]]
    random.Random(seed).shuffle(chosen)
    return chosen


def _rounds(row):
    """Each fault, and whether commits are cut during it. Cuts join a later fault if they can."""
    rounds, cuts = deque(), 0
    for fault in row:
        if fault is faults.cut_commits:
            cuts += 1
        else:
            cutting = cuts > 0 and fault not in faults.NEVER_WITH_CUTS
            rounds.append((fault, cutting))
            cuts -= cutting
    return rounds + deque([(faults.cut_commits, True)] * cuts)


def _weight(fault):
    """Of its wave. A rerun is promised on time if a worker is free, not from behind a backlog."""
    return 0.4 if fault in faults.TIMED_BY_A_RERUN else 1


class Run:
    """`long_outage` is how long the first outage of each kind lasts; the others are brief."""

    def __init__(
        self, setup, folder, *, seed, long_outage=0, workers=WORKERS, threads=1, say=print
    ):
        self.setup, self.random = setup, random.Random(seed)
        self.result, self.crashes = Result(setup), []
        self._long_outage, self._say = long_outage, say
        self._began = time.monotonic()
        with ExitStack() as stack:
            self.site = stack.enter_context(closing(Site(setup, folder, workers, threads)))
            self.load = stack.enter_context(closing(Load(self.site, seed)))
            self._stack = stack.pop_all()
        self.has_redis = isinstance(self.site.broker, Redis)

    def close(self):
        self._stack.close()

    def go(self, row, instance_count):
        rounds = _rounds(row)
        self._unit = instance_count / sum(_weight(fault) for fault, _ in rounds)
        try:
            while rounds:
                fault, self._cutting = rounds.popleft()
                self._inject(fault)
                if self._cutting:  # none has hit
                    rounds.append((faults.cut_commits, True))
                hit, done = self.result.hits[self._kind][-1], self.result.faults
                self._say(
                    f"{time.strftime('%T')} {self.setup} {done}/{len(row)} {self._kind}:"
                    f" {hit.in_flight} in flight, recovered in {hit.seconds:.1f} s"
                )
            self.site.wait_until_staffed()
            until(lambda: self.load.is_done and self.site.is_idle(), "the end of all work")
        except Exception:
            self.result.violations.append(f"after {self._kind}: {traceback.format_exc()}")
        try:
            verdict.judge(self.site, self.load, self.result, self.crashes, self._settle)
        except Exception:  # the other set-ups' results are still wanted
            self.result.violations.append(f"no verdict: {traceback.format_exc()}")
        self.result.seconds = time.monotonic() - self._began
        return self.result

    def _settle(self):
        deadline = time.monotonic() + PATIENCE / 4
        until(lambda: self.site.is_idle() or time.monotonic() > deadline)

    def _inject(self, fault):
        self._kind, self._wave = fault.__name__, math.ceil(self._unit * _weight(fault))
        for _ in range(_TRIES):
            self.site.wait_until_staffed()
            until(self._has_room, "room for more load")
            if fault in faults.LOSE_MESSAGES:  # or it would excuse an earlier loss, too
                until(lambda: self.load.is_done, "the arrival of every message")
            if fault(self) is not False:
                return
        raise AssertionError(f"{_TRIES} tries hit nothing")

    def _has_room(self):
        return not self.load.is_waiting_to_start and self.site.count(_IN_FLIGHT) <= self._wave

    # For the faults

    def strike(self):
        """Return in the midst of a wave of starts, at a moment when work is in flight."""
        self.load.wave(self._wave)
        time.sleep(self.random.uniform(0.1, 0.6) * WAVE)
        while not (in_flight := self.site.count(_IN_FLIGHT)):
            self.load.probe("pay")
        self._in_flight = in_flight
        if self._cutting:
            self._cuts_before = len(self.site.cluster.proxy.cuts)
            self.site.cluster.proxy.cut(faults.CUT_TABLES)

    @contextmanager
    def crashing(self, processes):
        """While workers die or cannot renew their leases. Only then may an attempt be lost."""
        began = datetime.now(UTC)
        try:
            yield
        finally:
            self.crashes.append(
                Crash(
                    began - _CLOCK_ERROR,
                    datetime.now(UTC) + _CLOCK_ERROR,
                    processes * self.site.threads,
                )
            )

    def new_cuts(self):
        return len(self.site.cluster.proxy.cuts) - self._cuts_before

    def stay_down(self):
        is_first = self._kind not in self.result.hits
        time.sleep(max(self.random.uniform(0, 1), self._long_outage if is_first else 0))

    def recover(self, bound=faults.RESUME_BOUND, since=None):
        began = since or time.monotonic()
        kinds = {self._kind}
        if self._cutting:
            self.site.cluster.proxy.cut([])
            if self.new_cuts():
                kinds.add(faults.cut_commits.__name__)
                self._cutting = False
        self.wait_for_progress()
        for kind in kinds:
            self.note(time.monotonic() - began, bound, kind)

    def wait_for_progress(self, but=()):
        """Until every instance that is in flight has got further, and every delivery is made."""
        self.load.probe("pay")
        places = select(i.id, i.steps, i.attempt).where(_IN_FLIGHT, i.id.not_in(but))
        deliveries = select(outbox.c.id)

        def look():
            return {*self.site.read(places), *self.site.read(deliveries)}

        behind, described = look(), time.monotonic() + _SLOW

        def all_have_moved():
            nonlocal described
            behind.intersection_update(look())
            if behind and time.monotonic() > described:
                described = time.monotonic() + _SLOW
                self._describe(behind)
            return not behind

        until(all_have_moved, "progress of all that was in flight")

    def _describe(self, behind):
        ids = [row[0] for row in behind if len(row) > 1][:20]
        columns = (i.id, i.definition, i.node, i.worker_id, i.due_at, i.sent_at, i.stall_reason)
        with (self.site.folder / "behind.log").open("a") as file:
            print(f"{time.strftime('%T')} {self._kind}: {len(behind)} behind", file=file)
            for row in self.site.read(select(*columns).where(i.id.in_(ids))):
                print("  ", *row, file=file)

    def note(self, seconds, bound, kind=None):
        self.result.hits[kind or self._kind].append(Hit(self._in_flight, seconds, bound))
