"""Counting committed transitions, in the database, so that no process's end resets a counter."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ...db.database import Database
from ...db.transaction import Transaction
from ...engine.state import commands as c
from .queries import counts

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600, 3600, 86_400, 604_800)
MOST_DEFINITIONS = 1000
MOST_CODES = 25  # for each definition and step type
OTHER = "(other)"

_FOLD_EVERY = 64  # rows

# A series is (family, *labels). Those of these families begin with the definition:
STEPS, STEP_FAILURES = "steps", "step_failures"
STARTED, ENDED, INSTANCE_FAILURES = "started", "ended", "instance_failures"
# And these with the step type:
DURATIONS, SECONDS = "durations", "seconds"

Increments = defaultdict[tuple[Any, ...], float]


def count(transitions: Iterable[c.Transition], into: Increments) -> Increments:
    for transition in transitions:
        definition, state = transition.origin.definition, transition.state
        for run in transition.runs:
            step_type = run.step_type
            into[STEPS, definition, step_type, run.status] += 1
            if run.number == 1 and run.attempt == 1:
                into[STARTED, definition] += 1
            if run.status == "failed" and run.error:
                into[STEP_FAILURES, definition, step_type, run.error.code] += 1
            if run.started_at and run.status in ("completed", "failed"):
                seconds = max((run.finished_at - run.started_at).total_seconds(), 0)
                into[DURATIONS, step_type, bisect_left(BUCKETS, seconds)] += 1
                into[SECONDS, step_type] += seconds
        if state.ended_at and transition.runs:  # with none, it had ended before
            into[ENDED, definition, state.status] += 1
            if state.status == "failed" and state.failure:
                into[INSTANCE_FAILURES, definition, state.failure.code] += 1
    return into


def totals(rows: Iterable[Sequence[Sequence[Any]]]) -> Increments:
    """Sum stored rows. The first definitions and codes to appear keep their names."""
    summed: Increments = defaultdict(int)
    definitions: set[str] = set()
    codes: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for row in rows:
        for family, *labels, amount in row:
            if family not in (DURATIONS, SECONDS):
                labels[0] = admit(labels[0], definitions, MOST_DEFINITIONS)
            if family in (STEP_FAILURES, INSTANCE_FAILURES):
                labels[-1] = admit(labels[-1], codes[family, *labels[:-1]], MOST_CODES)
            summed[family, *labels] += amount
    return summed


def admit(label: str, admitted: set[str], most: int) -> str:
    if len(admitted) < most:
        admitted.add(label)
    return label if label in admitted else OTHER


def store(database: Database, tx: Transaction, increments: Increments) -> None:
    """Append a row. Now and then the rows are folded into one, once `tx` holds no locks."""
    tx.atomic()
    if counts.add(tx, _row(increments)) % _FOLD_EVERY == 0:
        tx.after_commit(lambda: _fold(database))


def _fold(database: Database) -> None:
    with database.open() as tx:
        if rows := counts.take(tx):
            counts.add(tx, _row(totals(rows)), id=counts.FIRST)


def _row(increments: Increments) -> list[tuple[Any, ...]]:
    return [(*series, amount) for series, amount in increments.items()]
