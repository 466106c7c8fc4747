"""Which instances and events of others have been given the data that is to be erased.

Data passes by a start, by an event that a wait takes, and by a child's result. A value that the
receiver also has from elsewhere is its own, and is followed no further.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Row

from ...db.transaction import Transaction
from ...engine.execute.failures import isolated
from ...engine.runtime import Runtime
from ...features.fanout.results import brief
from ...language.jsondata import plain
from ...store import caused, instances
from ...store.rows import Failure
from ...store.shares import BATCH
from ...subjects.sources import Reader
from .batches import chunks
from .values import Scalar, Values, has_object, scalars

# They steer a waiting step, and a graph need not spell them out.
_ENGINE_WORDS = {"next", "completed", "failed", "cancelled", "subject", "any", "started"}


class Spread:
    """It remembers what it has found, so it can look again once the originals are gone."""

    def __init__(self, runtime: Runtime, *, graphs_stay: bool) -> None:
        """With `graphs_stay`, what the erased instances' graphs spell out is no one's data."""
        self.held: dict[str, Values] = {}  # by the receiver's id, after the one that gave to it
        self.events: set[str] = set()  # the receivers that are no instances
        self.owners: set[str] = set()  # of the receivers
        self.given: set[str] = set()  # those whose provenance names the subject or the owner
        self.erased: set[str] = set()  # the ids of the instances and events that go whole
        self._runtime, self._graphs_stay = runtime, graphs_stay
        self._common: set[Scalar] = set(_ENGINE_WORDS)
        self._sent: dict[str, tuple[Row[Any], Values]] = {}  # by the event's id
        self._results: dict[str, _Results] = {}  # by the parent's id
        self._grown: deque[str] = deque()
        self._literals = cache(self._read_literals)
        self._subject = cache(self._read_subject)

    def add(
        self,
        instance_ids: Sequence[str],
        event_ids: Sequence[str],
        given: tuple[list[str], list[str]],
    ) -> None:
        """Begin from those that go whole, and those whose provenance says they were `given` it."""
        self.erased.update(instance_ids, event_ids)
        self.given.update(*given)
        started, emitted = [*given[0]], [*event_ids, *given[1]]
        children: list[Row[Any]] = []
        with self._runtime.database.open() as tx:
            for some in chunks(instance_ids, BATCH):
                rows = caused.instances_by_id(tx, some)
                children += (row for row in rows if self._has_parent_that_stays(row))
                for version_id in {row.version_id for row in rows if self._graphs_stay}:
                    self._common |= self._literals(version_id)
                more = caused.by(tx, some)
                started += more[0]
                emitted += more[1]
            for row in self._staying(tx, started):
                self._give(row, Values.of(*_start_data(row)))
            for event in _events(tx, emitted):
                self._send(event, Values.of(event.payload))
            for child in children:
                self._results_of(tx, child.parent_id).leave_out(child.id)
                self.held.setdefault(child.parent_id, Values())  # the item goes in any case
            for child in children:
                noted = self._results_of(tx, child.parent_id).noted.get(child.id, [])
                self._return(tx, child, Values.of(*_result(tx, child.id), *noted))
        self.follow()

    def follow(self) -> None:
        """Find all that the receivers have passed on by now."""
        with self._runtime.database.open() as tx:
            self._offer(tx, list(self._sent))
            self._grown = deque(each for each in self.held if each not in self.events)
            while self._grown:
                self._pass_on(tx, self._grown.popleft())

    def _pass_on(self, tx: Transaction, instance_id: str) -> None:
        values = self.held[instance_id]
        started, emitted = caused.by(tx, [instance_id])
        for row in self._staying(tx, started):
            if values.are_in(*_start_data(row)):
                self._give(row, values)
        carrying = [each for each in _events(tx, emitted) if values.are_in(each.payload)]
        for event in carrying:
            self._send(event, values)
        self._offer(tx, [event.id for event in carrying])
        for row in caused.instances_by_id(tx, [instance_id]):
            if self._has_parent_that_stays(row) and values.are_in(*_result(tx, row.id)):
                self._results_of(tx, row.parent_id).leave_out(row.id)
                self._return(tx, row, values)

    def _give(self, row: Row[Any], values: Values, *known: Collection[Scalar]) -> None:
        subject = self._subject(row.subject_type, row.subject_id, row.owner)
        for own in (self._common, self._literals(row.version_id), subject, {row.id}, *known):
            values = values.without(own)
        before = self.held.get(row.id, Values())
        if values and (now := before | values) != before:
            self.held[row.id] = now
            self.owners.add(row.owner)
            self._grown.append(row.id)

    def _send(self, event: Row[Any], values: Values) -> None:
        values = values.without(self._common)
        if event.id not in self.erased:
            kind, _, identity = event.subject.partition(":")
            values = values.without(self._subject(kind, identity, event.owner))
            values = self.held[event.id] = self.held.get(event.id, Values()) | values
            self.events.add(event.id)
        self._sent[event.id] = self._sent.get(event.id, (event,))[0], values

    def _offer(self, tx: Transaction, event_ids: Sequence[str]) -> None:
        """A taker's own values are those that it had before, and those of others' like events."""
        for some in chunks(event_ids, BATCH):
            for offer in caused.offers(tx, some):
                event, values = self._sent[offer.event_id]
                for row in self._staying(tx, [offer.instance_id]):
                    outputs = caused.outputs(tx, row.id)
                    took = (n for n, each in enumerate(outputs) if has_object(each, event.payload))
                    alike = [
                        each.payload
                        for each in caused.offered_to(tx, row.id)
                        if each.name == event.name and each.id not in self._sent
                    ]
                    known = scalars(*_start_data(row), *outputs[: next(took, 0)], *alike)
                    self._give(row, values, known)

    def _return(self, tx: Transaction, child: Row[Any], values: Values) -> None:
        """A parent's own values are those that it gave the child, and those of other children."""
        lent = scalars({name: each for name, each in child.input.items() if name != "item"})
        for row in self._staying(tx, [child.parent_id]):
            self._give(row, values, lent, self._results_of(tx, row.id).of_others)

    def _has_parent_that_stays(self, row: Row[Any]) -> bool:
        return bool(row.awaited and row.parent_id not in self.erased)

    def _staying(self, tx: Transaction, ids: Iterable[str]) -> Iterator[Row[Any]]:
        for some in chunks([each for each in dict.fromkeys(ids) if each not in self.erased], BATCH):
            yield from caused.instances_by_id(tx, some)

    def _results_of(self, tx: Transaction, parent_id: str) -> "_Results":
        if parent_id not in self._results:
            self._results[parent_id] = _Results(caused.items_of(tx, parent_id))
        return self._results[parent_id]

    def _read_literals(self, version_id: str) -> set[Scalar]:
        with self._runtime.database.open() as tx:
            graph = caused.graph(tx, version_id)
        return {each for each in scalars(graph) if isinstance(each, str)}

    def _read_subject(self, kind: str, identity: str, owner: str) -> set[Scalar]:
        """Its id and, if this process can load it, its fields."""
        own = scalars(identity, owner)
        runtime = self._runtime
        if kind in runtime.subjects.types:
            with (
                isolated(f"Loading a {kind} during an erasure or export"),
                runtime.acting_for(owner),
                Reader(runtime.database) as reader,
            ):
                if subject := runtime.subjects.load_unless_gone(reader, kind, identity, owner):
                    own |= scalars(
                        *(plain(subject.raw(n), n, "invalid_value") for n in subject.fields)
                    )
        return own


class _Results:
    """What a parent has noted of the children of its maps and parallel steps."""

    def __init__(self, items: Iterable[Row[Any]]) -> None:
        self.noted: dict[str, list[Any]] = {}  # by the child's id
        self.of_others: Counter[Scalar] = Counter()
        self._left_out: set[str] = set()
        for each in items:
            data = self.noted[each.child_id] = [each.item, each.output, *_told(each.failure)]
            self.of_others.update(scalars(*data))

    def leave_out(self, child_id: str) -> None:
        if child_id not in self._left_out:
            self._left_out.add(child_id)
            for scalar in scalars(*self.noted.get(child_id, ())):
                self.of_others[scalar] -= 1
                if not self.of_others[scalar]:
                    del self.of_others[scalar]


def _events(tx: Transaction, ids: Iterable[str]) -> Iterator[Row[Any]]:
    for some in chunks(list(dict.fromkeys(ids)), BATCH):
        yield from caused.events_by_id(tx, some)


def _start_data(row: Row[Any]) -> list[Any]:
    return [row.input, row.trigger.get("payload"), row.key]


def _result(tx: Transaction, child_id: str) -> list[Any]:
    child = instances.get(tx, child_id)
    if child is None:
        return []
    return [instances.result(tx, child.state), *_told(child.state.failure)]


def _told(failure: Failure | None) -> list[Any]:
    return [failure.message, brief(failure), failure.details] if failure else []
