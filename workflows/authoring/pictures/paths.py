"""Marking an instance's path on the picture of its graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ...engine.read.views import InstanceView, StepRun
from ...language.words import counted
from .graphs import fitted
from .picture import Arrow, Box, Mark, Picture, box_id, note_id

_MARKS: dict[str, Mark] = {
    "completed": "done",
    "skipped": "skipped",
    "failed": "failed",
    "cancelled": "cancelled",
}


def mark_path(
    picture: Picture, instance: InstanceView, earlier: Mapping[str, Sequence[str]]
) -> None:
    """`earlier` holds the former ids of nodes that a move to another version renamed."""
    renamed = {former: node for node, names in earlier.items() for former in names}

    def present(node: str) -> str:
        return node if box_id(node) in picture.boxes else renamed.get(node, node)

    visits = [(present(step.node), step) for step in _last_attempts(instance.steps)]
    for box in picture.boxes.values():
        box.mark = "untaken"
    for arrow in picture.arrows:
        arrow.taken = 0
    counts = Counter(node for node, _ in visits)
    for node, step in dict(visits).items():
        gone = Box(node, "action", [*fitted([step.type]), "of an earlier version"], dashed=True)
        box = picture.boxes.setdefault(box_id(node), gone)
        box.mark = _MARKS.get(step.status, "live")
        box.lines += fitted(_standing(step, counts[node]))
    # The step at which an instance fails may itself have completed, as an end does.
    if instance.failure and (last := picture.boxes.get(box_id(instance.node))):
        last.mark = "failed"
        last.lines += fitted([f"failed: {instance.failure.code}"])
    for (source, step), (target, _) in pairwise(visits):
        _take(picture, box_id(source), box_id(target), step.outcome)
    fired = Counter(present(run.node) for run in instance.escalations if not run.error)
    for node, times in fired.items():
        if note := picture.boxes.get(note_id(node)):
            note.mark = "done"
            note.lines.append(f"{counted(times, 'level')} fired")
            _take(picture, box_id(node), note_id(node), None)


def _last_attempts(steps: Sequence[StepRun]) -> list[StepRun]:
    visits: list[StepRun] = []
    for step in steps:
        if step.attempt > 1 and visits:
            visits.pop()
        visits.append(step)
    return visits


def _standing(step: StepRun, visits: int) -> list[str]:
    facts = [
        f"{visits} visits" if visits > 1 else "",
        "" if step.status in ("completed", "failed") else str(step.status),
        f"attempt {step.attempt}" if step.attempt > 1 else "",
    ]
    return [", ".join(filter(None, facts))]


def _take(picture: Picture, source: str, target: str, outcome: str | None) -> None:
    """An edge that only an earlier version had is added."""
    way = (source, target, None if outcome == "next" else outcome)
    arrow = next((a for a in picture.arrows if (a.source, a.target, a.outcome) == way), None)
    if arrow is None:
        picture.arrows.append(arrow := Arrow(*way, dashed=True))
    arrow.taken = (arrow.taken or 0) + 1
