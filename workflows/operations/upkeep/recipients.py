"""Which instances and events of others have been given the data that is to be erased.

Data passes by a start, by an event that a wait takes, and by a child's result. A value that the
recipient also has from elsewhere is its own, and is followed no further.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...features.fanout.results import brief
from ...store import instances
from ...store.rows import Failure
from .batches import chunks
from .disclosures import Disclosures, KnownValues, events_of, instances_of, start_data
from .queries import provenance
from .queries.provenance import EventData, InstanceData, ItemData, RunData, UnstartedItem
from .queries.selections import BATCH
from .values import Scalar, Values, has_object, is_ordinary, scalars

Item = tuple[str, int, int]  # the parent's id, the visit's number and the position
_ItemKey = str | tuple[int, int]  # within a parent: its child's id, else the number and position


class Recipients:
    """It remembers what it has found, so it can look again once the originals are gone."""

    def __init__(self, runtime: Runtime, known: KnownValues) -> None:
        self._receiving = {step.key for step in runtime.catalogue if step.only_receives}
        self.held: dict[str, Values] = {}  # by the recipient's id, after the one that gave to it
        self.events: set[str] = set()  # the recipients that are no instances
        self.informed: set[str] = set()  # the instances that lose more than an item of a map
        self.owners: set[str] = set()  # of the recipients
        self.marked: set[str] = set()  # those whose provenance names the subject or the owner
        self.erased: set[str] = set()  # the ids of the instances and events that go whole
        self.items: set[Item] = set()  # those that name the subject, and have no child
        self._runtime, self._known = runtime, known
        self._common: set[Scalar] = set()
        self._personal: set[Scalar] = set()  # the subject's id and fields
        self._sent: dict[str, tuple[EventData, Values]] = {}  # by the event's id
        self._results: dict[str, _Results] = {}  # by the parent's id
        self._grown: deque[str] = deque()

    def add(
        self, instance_ids: Sequence[str], event_ids: Sequence[str], disclosed: Disclosures
    ) -> None:
        """Begin from those that go whole, and those that the data was `disclosed` to."""
        self.erased.update(instance_ids, event_ids, disclosed.events)
        self.marked.update(disclosed.marked)
        self._common |= disclosed.common
        self._personal |= disclosed.personal
        started, emitted = [*disclosed.relayed.started], [*disclosed.relayed.emitted]
        children: list[tuple[str, InstanceData]] = []  # each with its parent's id
        with self._runtime.database.open() as tx:
            for some in chunks(instance_ids, BATCH):
                rows = provenance.instances_by_id(tx, some)
                children += ((parent, row) for row in rows if (parent := self._staying_parent(row)))
                more = provenance.caused_by(tx, some)
                started += more[0]
                emitted += more[1]
            for row in self._staying(tx, disclosed.direct.started):
                self._give(tx, row, Values.of(*start_data(row)))
            for row in self._staying(tx, started):
                if not self._has_cause_that_stays(tx, row.cause_id or row.parent_id):
                    self._give(tx, row, disclosed.values.within(*start_data(row)))
            for event in events_of(tx, [*event_ids, *disclosed.direct.emitted]):
                self._send(event, Values.of(event.payload))
            for event in events_of(tx, emitted):
                values = disclosed.values.within(event.payload)
                if values and not self._has_cause_that_stays(tx, event.cause_id):
                    self._send(event, values)
            self._take_items(tx, children, disclosed.items)
        self.follow()

    def _take_items(
        self,
        tx: Transaction,
        children: list[tuple[str, InstanceData]],
        unstarted: list[UnstartedItem],
    ) -> None:
        """Each of these items goes, whatever else its parent knows."""
        unstarted = [each for each in unstarted if each.instance_id not in self.erased]
        leaving: list[tuple[str, _ItemKey]] = [
            (parent_id, child.id) for parent_id, child in children
        ]
        leaving += ((each.instance_id, (each.number, each.position)) for each in unstarted)
        for parent_id, key in leaving:
            self._results_of(tx, parent_id).leave_out(key)
            self.held.setdefault(parent_id, Values())
        for parent_id, child in children:
            noted = self._results_of(tx, parent_id).noted.get(child.id, [])
            result = _result(tx, child.id)
            self._return(tx, parent_id, child, Values.of(*result, *noted), informs=any(result))
        for each in unstarted:
            self.items.add((each.instance_id, each.number, each.position))
            others = self._results_of(tx, each.instance_id).of_others
            for row in self._staying(tx, [each.instance_id]):
                self._give(tx, row, Values.of(each.item), others, informs=False)

    def follow(self) -> None:
        """Find all that the recipients have passed on by now."""
        with self._runtime.database.open() as tx:
            self._offer(tx, list(self._sent))
            self._grown = deque(each for each in self.held if each not in self.events)
            while self._grown:
                self._pass_on(tx, self._grown.popleft())

    def _pass_on(self, tx: Transaction, instance_id: str) -> None:
        values = self.held[instance_id]
        started, emitted = provenance.caused_by(tx, [instance_id])
        for row in self._staying(tx, started):
            self._give(tx, row, values.within(*start_data(row)))
        carrying = [each for each in events_of(tx, emitted) if values.are_in(each.payload)]
        for event in carrying:
            self._send(event, values.within(event.payload))
        self._offer(tx, [event.id for event in carrying])
        for row in provenance.instances_by_id(tx, [instance_id]):
            parent_id = self._staying_parent(row)
            if parent_id and (told := values.within(*_result(tx, row.id))):
                self._results_of(tx, parent_id).leave_out(row.id)
                self._return(tx, parent_id, row, told)

    def _give(
        self,
        tx: Transaction,
        row: InstanceData,
        values: Values,
        *known: Collection[Scalar],
        informs: bool = True,
    ) -> None:
        if not values:
            return
        subject = self._known.subject(row.subject_type, row.subject_id, row.owner)
        literals = self._known.literals(row.version_id)
        values = values.without(self._common, literals, subject, {row.id}, *known)
        before = self.held.get(row.id, Values())
        values = values.without(self._looked_up(tx, row.id, before | values))
        if values and informs:
            self.informed.add(row.id)
        if values and (now := before | values) != before:
            self.held[row.id] = now
            self.owners.add(row.owner)
            self._grown.append(row.id)

    def _looked_up(self, tx: Transaction, instance_id: str, values: Values) -> set[Scalar]:
        """What its steps returned whose config had none of the values.

        A handler can also read past its config, so only what is ordinary may coincide with them.
        """
        outputs = [
            run.output
            for run in provenance.runs(tx, instance_id)
            if run.step_type not in self._receiving
            if not (values.are_in(run.input) or values.have_object_in(run.output))
        ]
        rare = (each for each in values.scalars if each in self._personal or not is_ordinary(each))
        identifying = Values(frozenset(rare))
        return {
            each
            for each in scalars(*outputs) - identifying.scalars
            if not (isinstance(each, str) and identifying.are_in(each))
        }

    def _send(self, event: EventData, values: Values) -> None:
        values = values.without(self._common)
        if event.id not in self.erased:
            kind, _, identity = event.subject.partition(":")
            values = values.without(self._known.subject(kind, identity, event.owner))
            values = self.held[event.id] = self.held.get(event.id, Values()) | values
            self.events.add(event.id)
        first, before = self._sent.get(event.id, (event, Values()))
        self._sent[event.id] = first, before | values

    def _offer(self, tx: Transaction, event_ids: Sequence[str]) -> None:
        """An instance keeps the values that it had before, or has from similar events of others."""
        for some in chunks(event_ids, BATCH):
            for offer in provenance.offers(tx, some):
                event, values = self._sent[offer.event_id]
                for row in self._staying(tx, [offer.instance_id]):
                    runs = provenance.runs(tx, row.id)
                    took = (each.number for each in runs if has_object(each.output, event.payload))
                    number = next(took, 0)
                    earlier = [run.output for run in runs if run.number < number or not offer.taken]
                    alike = [
                        each.payload
                        for each in provenance.offered_to(tx, row.id)
                        if each.name == event.name and each.id not in self._sent
                    ]
                    self._give(tx, row, values, scalars(*start_data(row), *earlier, *alike))

    def _return(
        self,
        tx: Transaction,
        parent_id: str,
        child: InstanceData,
        values: Values,
        *,
        informs: bool = True,
    ) -> None:
        """A parent's own values are other children's, and all that it had before but the item."""
        results = self._results_of(tx, parent_id)
        item = results.items.get(child.id)

        def is_earlier(run: RunData) -> bool:
            return run.number < item.number if item else not has_object(run.output, child.id)

        earlier = [run.output for run in takewhile(is_earlier, provenance.runs(tx, parent_id))]
        lent = scalars({name: each for name, each in child.input.items() if name != "item"})
        for row in self._staying(tx, [parent_id]):
            had = scalars(*start_data(row), *earlier) - scalars(item and item.item)
            self._give(tx, row, values, lent, had, results.of_others, informs=informs)

    def _has_cause_that_stays(self, tx: Transaction, cause_id: str | None) -> bool:
        """Then only what that one holds of the data can have been passed on."""
        return bool(cause_id and list(self._staying(tx, [cause_id])))

    def _staying_parent(self, row: InstanceData) -> str | None:
        """The id of the parent that awaits it, unless that is erased."""
        return row.parent_id if row.awaited and row.parent_id not in self.erased else None

    def _staying(self, tx: Transaction, ids: Iterable[str]) -> Iterator[InstanceData]:
        return instances_of(tx, (each for each in ids if each not in self.erased))

    def _results_of(self, tx: Transaction, parent_id: str) -> "_Results":
        if parent_id not in self._results:
            self._results[parent_id] = _Results(provenance.items_of(tx, parent_id))
        return self._results[parent_id]


class _Results:
    """What a parent has noted of the children of its maps and parallel steps."""

    def __init__(self, items: Iterable[ItemData]) -> None:
        self.items = {each.child_id or (each.number, each.position): each for each in items}
        self.noted = {
            key: [each.item, each.output, *_told(each.failure)] for key, each in self.items.items()
        }
        self.of_others = Counter(each for data in self.noted.values() for each in scalars(*data))
        self._left_out: set[_ItemKey] = set()

    def leave_out(self, key: _ItemKey) -> None:
        if key not in self._left_out:
            self._left_out.add(key)
            for scalar in scalars(*self.noted.get(key, ())):
                self.of_others[scalar] -= 1
                if not self.of_others[scalar]:
                    del self.of_others[scalar]


def _result(tx: Transaction, child_id: str) -> list[Any]:
    child = instances.get(tx, child_id)
    if child is None:
        return []
    return [instances.result(tx, child.state), *_told(child.state.failure)]


def _told(failure: Failure | None) -> list[Any]:
    return [failure.message, brief(failure), failure.details] if failure else []
