"""The side-by-side targets, and the verdicts on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from .figures import (
    DBOS_IN_PROCESS,
    DBOS_QUEUE,
    DBOS_SQLITE,
    EMBEDDED,
    FLOWER,
    STEPWELL,
    UNITS,
    Rounds,
    ratio,
    series,
)
from .targets import Verdict
from .workload import AT_ONCE, BLOCK, NAP, Work

GREATEST_LATENESS = 1.0


@dataclass(frozen=True)
class Target:
    title: str
    work: Work
    peers: tuple[str, ...]  # the one that did best counts
    must: float
    aim: float
    ours: str = STEPWELL
    rank: int = 50

    def verdict(self, rounds: Rounds) -> Verdict:
        ours = series(rounds, self.ours, self.work, self.rank)
        peers = [series(rounds, peer, self.work, self.rank) for peer in self.peers]
        if self.work is Work.LATENCY:
            theirs = max(peers, key=lambda each: ratio(ours, each))
            times = ratio(ours, theirs)
            figures = f"{median(ours) * 1000:.1f} against {median(theirs) * 1000:.1f} ms"
            met = times <= self.must, times <= self.aim
        else:
            theirs = min(peers, key=lambda each: ratio(ours, each))
            times = ratio(ours, theirs)
            figures = f"{median(ours):,.0f} against {median(theirs):,.0f} {UNITS[self.work]}"
            met = times >= self.must, times >= self.aim
        measured = f"{times:.2f}x ({figures})"
        return Verdict(self.title, f"{self.must:g}x", f"{self.aim:g}x", measured, *met)


_QUEUE = "against DBOS through its queue"
_IN_PROCESS = (DBOS_IN_PROCESS,)
TARGETS = [
    Target(
        f"Five plain steps that block for {BLOCK * 1000:g} ms", Work.BLOCKING, _IN_PROCESS, 2, 3
    ),
    Target("Five steps that update a subject in once()", Work.ONCE, _IN_PROCESS, 2, 3),
    Target("The same on the slow disk", Work.SLOW_ONCE, _IN_PROCESS, 2, 3),
    Target("Ten empty steps on the slow disk", Work.SLOW_STEPS, _IN_PROCESS, 3, 5),
    Target("Ten empty steps while Flower watches", Work.STEPS, _IN_PROCESS, 2, 4, FLOWER),
    Target("Ten empty steps", Work.STEPS, _IN_PROCESS, 3, 5),
    Target(f"A map of one-step children, {_QUEUE}", Work.MAP, (DBOS_QUEUE,), 3, 6),
    Target(f"Wait-then-event round trips, {_QUEUE}", Work.ROUND_TRIP, (DBOS_QUEUE,), 2, 3),
    Target(f"Idle start to end, p50, {_QUEUE}", Work.LATENCY, (DBOS_QUEUE,), 0.5, 0.25),
    Target(f"Idle start to end, p99, {_QUEUE}", Work.LATENCY, (DBOS_QUEUE,), 0.5, 0.25, rank=99),
    Target(
        f"Steps that sleep {NAP * 1000:g} ms, {AT_ONCE} at once, against DBOS's better mode",
        Work.SLEEP,
        (DBOS_IN_PROCESS, DBOS_QUEUE),
        1,
        2,
    ),
    Target(f"One-step instances, {_QUEUE}", Work.ONE_STEP, (DBOS_QUEUE,), 1.5, 3),
    Target(
        "The embedded default, against DBOS on SQLite", Work.STEPS, (DBOS_SQLITE,), 1, 2, EMBEDDED
    ),
]


def side_by_side(rounds: Rounds) -> list[Verdict]:
    """A verdict on each target for which both sides ran."""
    return [
        target.verdict(rounds)
        for target in TARGETS
        if all((engine, target.work) in rounds for engine in (target.ours, *target.peers))
    ]


def timers(lateness: Sequence[float]) -> Verdict:
    return Verdict(
        "Lateness of a timer on an idle system",
        f"under {GREATEST_LATENESS:g} s, never early",
        "none",
        f"{min(lateness) * 1000:.0f} to {max(lateness) * 1000:.0f} ms, "
        f"median {median(lateness) * 1000:.0f}, of {len(lateness)}",
        must_met=all(0 <= seconds < GREATEST_LATENESS for seconds in lateness),
        aim_met=False,
    )
