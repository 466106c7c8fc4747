"""Whether what one instance has done is what the engine promises. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ...language.graph import Graph
from ...language.names import ERROR
from ...steps.catalogue import Catalogue
from ...steps.host import HostStep
from .queries.integrity import CheckedInstance, EventName, FiredEscalation, Run

Fault = tuple[str, str]  # a code and what is wrong

_DONE = ("completed", "skipped")
_IN_ORDER, _NUMBER = attrgetter("number", "attempt"), attrgetter("number")


class Segment(NamedTuple):
    """One version that an instance has run under, with the move that brought it there."""

    graph: Graph
    from_node: str | None = None
    to_node: str | None = None


@dataclass(slots=True)
class History:
    """An instance's row and those that hang on it."""

    row: CheckedInstance
    segments: Sequence[Segment]
    runs: list[Run]
    escalations: Sequence[FiredEscalation]
    subscriptions: Sequence[EventName]
    taken: Sequence[EventName]

    def faults(self, catalogue: Catalogue) -> Iterator[Fault]:
        """Of the visits, the path and the ending only the first, which the others follow from."""
        self.runs.sort(key=_IN_ORDER)
        visits = [list(runs) for _, runs in groupby(self.runs, _NUMBER)]
        if why := self._repeated(visits):
            yield "visit_repeated", why
        elif why := self._gap(visits) or self._off_graph(visits) or self._wrong_ending():
            yield "path_broken", why
        if why := self._refired() or self._miscounted(visits, catalogue):
            yield "wait_refired", why

    def _repeated(self, visits: list[list[Run]]) -> str | None:
        row = self.row
        for runs in visits:
            for run in runs[:-1]:
                if run.status in _DONE:
                    return f"visit {run.visit} of {run.node} was {run.status}, and then ran again"
        if visits:
            last = visits[-1][-1]
            if last.number > row.steps:
                return f"it has made {last.number} visits, and is back at number {row.steps}"
            if last.number == row.steps and last.status != "failed" and not row.ended_at:
                return f"visit {last.visit} of {last.node} was {last.status}, and is live again"
        return None

    def _gap(self, visits: list[list[Run]]) -> str | None:
        row, seen = self.row, dict[str, int]()
        for number, runs in enumerate(visits, 1):
            first = runs[0]
            if first.number != number:
                return f"its visit number {number} is missing"
            for attempt, run in enumerate(runs, 1):
                if run.attempt != attempt:
                    return f"attempt {attempt} of {run.node} is missing or logged twice"
            seen[first.node] = visit = seen.get(first.node, 0) + 1
            if first.visit != visit and len(self.segments) == 1:  # a move may renumber them
                return f"visit {visit} of {first.node} is logged as visit {first.visit}"
        logged = len(visits[-1]) if len(visits) == row.steps else 0
        if len(visits) < row.steps - 1:
            return f"its visit number {len(visits) + 1} is missing"
        if row.attempt != logged + (row.ended_at is None):
            return f"it is at attempt {row.attempt} of {row.node}, and {logged} are logged"
        return None

    def _off_graph(self, visits: list[list[Run]]) -> str | None:
        """The log does not say when a move came, so this follows every place where it may be."""
        row, segments = self.row, self.segments
        places = {(0, segments[0].graph.trigger.id)}
        for runs in visits:
            for run in runs:
                allowed = self._moved(places)
                if not (places := {place for place in allowed if place[1] == run.node}):
                    return f"it ran {run.node} where its graph leads to {min(allowed)[1]}"
            if run.number == row.steps:
                break
            if run.status == "cancelled" or (run.status == "failed" and run.outcome != ERROR):
                return f"it went on from {run.node}, which was {run.status}"
            edges = (
                (segment, segments[segment].graph.nodes[run.node].edges) for segment, _ in places
            )
            places = {
                (segment, each[run.outcome]) for segment, each in edges if run.outcome in each
            }
            if not places:
                return f'it left {run.node} by "{run.outcome}", for which there is no edge'
        if (len(segments) - 1, row.node) not in self._moved(places):
            return f"it is at {row.node} where its graph leads to {max(self._moved(places))[1]}"
        return None

    def _moved(self, places: set[tuple[int, str]]) -> set[tuple[int, str]]:
        for number in range(1, len(self.segments)):
            segment = self.segments[number]
            if (number - 1, segment.from_node) in places and segment.to_node in segment.graph.nodes:
                places = places | {(number, segment.to_node)}
        return places

    def _wrong_ending(self) -> str | None:
        row = self.row
        if (row.status in ("running", "waiting")) != (row.ended_at is None):
            return f"it is {row.status}, {'with' if row.ended_at else 'without'} a time of ending"
        if not row.ended_at or row.cancel_reason == "pruned":
            return None
        last = self.runs[-1]
        at_end = last.status == "completed" and last.step_type == "end"
        if row.status == "completed":
            fits = at_end
        elif row.status == "cancelled":
            fits = last.status == "cancelled"
        else:
            causes = {
                "ended_by_graph": at_end,
                "deadline_exceeded": last.status == "cancelled",
                "step_limit_exceeded": last.outcome is not None,
            }
            code = row.failure.code if row.failure else None
            fits = code is not None and (last.status == "failed" or causes.get(code, False))
        return (
            None if fits else f"it is {row.status}, yet its last step, {last.node}, {last.status}"
        )

    def _refired(self) -> str | None:
        row = self.row
        waits = row.wait.alternatives if row.wait and not row.ended_at else ()
        awaited = {each.subscription.name for each in waits if each.subscription}
        for each in self.subscriptions:
            if each.name not in awaited:
                return f"its wait for {each.name} is over, and still subscribed"
        if (
            self.escalations and not row.retries and len(self.segments) == 1
        ):  # those begin a chain anew
            fired, times = Counter(self.escalations).most_common(1)[0]
            if times > 1:
                return f"escalation {fired.level} of {fired.node} fired {times} times"
        return None

    def _miscounted(self, visits: list[list[Run]], catalogue: Catalogue) -> str | None:
        """A `wait` takes one event, and no event serves two."""
        ended = [runs[-1] for runs in visits if runs[-1].step_type == "wait"]
        received = sum((run.status, run.outcome) == ("completed", "received") for run in ended)
        if received > len(self.taken):
            return f"{received} waits received an event, and it took only {len(self.taken)}"
        taken = sum(not (each.name or "@").startswith("@") for each in self.taken)
        room = len(ended) + (self.row.step_type == "wait" and len(visits) < self.row.steps)
        if taken > room and not any(_may_take_many(catalogue, each) for each in self._types()):
            return f"it took {taken} events in {room} waits"
        return None

    def _types(self) -> set[str]:
        return {self.row.step_type, *(run.step_type for run in self.runs)}


def _may_take_many(catalogue: Catalogue, step_type: str) -> bool:
    step = catalogue.get(step_type)
    return step is None or isinstance(step, HostStep) or step_type == "stepwell.events"
