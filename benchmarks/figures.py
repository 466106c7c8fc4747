"""The engines' names, and the arithmetic on what the rounds measured."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from .workload import Work

STEPWELL, EMBEDDED = "stepwell", "stepwell-embedded"
DBOS_IN_PROCESS, DBOS_QUEUE, DBOS_SQLITE = "dbos-in-process", "dbos-queue", "dbos-sqlite"
BROKER, FLOWER = "stepwell-broker", "stepwell-flower"
TEMPORAL, CHAIN = "temporal", "celery-chain"

TITLES = {
    STEPWELL: "stepwell",
    EMBEDDED: "stepwell, embedded on SQLite",
    FLOWER: "stepwell, Flower watching",
    BROKER: "stepwell, broker dispatch",
    DBOS_IN_PROCESS: "DBOS, in process",
    DBOS_QUEUE: "DBOS, through its queue",
    DBOS_SQLITE: "DBOS on SQLite",
    CHAIN: "Celery chain, which keeps no state",
    TEMPORAL: "Temporal, development server",
}

UNITS = {
    **dict.fromkeys(Work, "steps/s"),
    Work.LATENCY: "ms",
    Work.MAP: "children/s",
    Work.ONE_STEP: "instances/s",
    Work.ROUND_TRIP: "round trips/s",
}

Rounds = Mapping[tuple[str, Work], Sequence[Sequence[float]]]
"""For an engine and a work, what `Engine.measure` gave in each round."""


def percentile(values: Sequence[float], rank: int) -> float:
    """By nearest rank, so p99 of 100 values is the second largest."""
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def series(rounds: Rounds, engine: str, work: Work, rank: int = 50) -> list[float]:
    """One figure for each round. A throughput has only one, whatever the rank."""
    return [percentile(figures, rank) for figures in rounds[engine, work]]


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Pairing by round cancels slow drift."""
    return median(a / b for a, b in zip(ours, theirs, strict=True))


def describe(work: Work, figures: Sequence[float]) -> str:
    if work is Work.LATENCY:
        return ", ".join(f"p{rank} {percentile(figures, rank) * 1000:.1f} ms" for rank in (50, 99))
    return f"{figures[0]:,.0f} {UNITS[work]}"
