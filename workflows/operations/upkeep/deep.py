"""The deep check: every stored instance against its graph and the engine's promises."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...db.transaction import Transaction
from ...engine.runtime import Runtime, UnreadableVersion
from .findings import Finding, Severity
from .history_checks import History, Segment
from .liveness_checks import LivenessCheck
from .queries import integrity

PAGE = 500
_EXAMPLES = 3
_REPORT = "Unless the tables were edited or partly restored, report it with `stepwell show ID`."
_KINDS: dict[str, tuple[Severity, str, str]] = {
    "path_broken": ("error", "instances whose history does not follow their graph", _REPORT),
    "visit_repeated": ("error", "instances that made a finished visit again", _REPORT),
    "wait_refired": ("error", "instances with a wait that did not fire exactly once", _REPORT),
    "instance_stranded": (
        "error",
        "active instances that nothing will wake",
        f"Pause and resume each, or else skip its step. {_REPORT}",
    ),
    "instance_misfiled": ("error", "instances that lists show under the wrong filters", _REPORT),
    "history_unchecked": (
        "warning",
        "instances whose history could not be checked",
        "Run the doctor where the workers run, with their release.",
    ),
}


class Violation(NamedTuple):
    code: str
    instance_id: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.instance_id}: {self.message}"


def check_instances(runtime: Runtime) -> Iterator[Finding]:
    counts: Counter[str] = Counter()
    examples: dict[str, list[str]] = {code: [] for code in _KINDS}
    for code, instance_id, message in violations(runtime):
        counts[code] += 1
        if counts[code] <= _EXAMPLES:
            examples[code].append(f"{instance_id} ({message})")
    for code, number in counts.items():
        severity, what, advice = _KINDS[code]
        yield Finding(
            severity, code, f"{what}: {number}, such as {', '.join(examples[code])}", advice
        )


def violations(runtime: Runtime) -> Iterator[Violation]:
    """Each page is read at one moment, and the rules hold after every commit of the engine's."""
    after, versions = "", _Versions(runtime)
    while True:
        with runtime.database.open() as tx:
            integrity.freeze(tx)
            rows = integrity.page(tx, after, PAGE)
            found = list(_check(runtime, tx, rows, versions))
        yield from found
        if len(rows) < PAGE:
            return
        after = rows[-1].id


def _check(
    runtime: Runtime,
    tx: Transaction,
    rows: Sequence[integrity.CheckedInstance],
    versions: "_Versions",
) -> Iterator[Violation]:
    ids = [row.id for row in rows]
    moves, runs = integrity.MOVES.read(tx, ids), integrity.RUNS.read(tx, ids)
    escalations, taken = integrity.ESCALATIONS.read(tx, ids), integrity.TAKEN.read(tx, ids)
    subscriptions = integrity.SUBSCRIPTIONS.read(tx, ids)
    for row in rows:
        if row.misfiled:
            yield Violation("instance_misfiled", row.id, "its indexed columns are out of date")
        try:
            segments = versions.segments(
                tx, row.version_id, [each.details for each in moves[row.id]]
            )
        except UnreadableVersion as error:
            yield Violation("history_unchecked", row.id, error.message)
            continue
        parts = runs[row.id], escalations[row.id], subscriptions[row.id], taken[row.id]
        for code, message in History(row, segments, *parts).faults(runtime.catalogue):
            yield Violation(code, row.id, message)
    for instance_id, message in LivenessCheck(tx, rows, subscriptions).stranded():
        yield Violation("instance_stranded", instance_id, message)


class _Versions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._beside: dict[str, dict[int, str]] = {}

    def segments(
        self, tx: Transaction, version_id: str, moves: list[dict[str, Any]]
    ) -> list[Segment]:
        """From the version that an instance started on to the one that it has now."""
        numbers = [move["from_version"] for move in moves]
        known = self._beside.get(version_id)
        if not (known and known.keys() >= set(numbers)):
            known = self._beside[version_id] = integrity.versions_beside(tx, version_id)
        if not (known and known.keys() >= set(numbers)):
            raise UnreadableVersion("unreadable_version", "its version is gone")
        ids = (*(known[number] for number in numbers), version_id)
        first, *later = (self._runtime.program(tx, each).graph for each in ids)
        moved = zip(later, moves, strict=True)
        return [
            Segment(first),
            *(Segment(graph, move["node"], move["to_node"]) for graph, move in moved),
        ]
