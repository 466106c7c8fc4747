"""What data a subject or an owner has handed on, and to which instances and events.

All that one of its own instances or events hands on is its data. Beyond that first hop, an instance
may hand on anyone's, so there only the values of the first hop and of the subject's fields count.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ...db.transaction import Transaction
from ...engine.execute.failures import isolated
from ...engine.runtime import Runtime
from ...language.jsondata import plain
from ...subjects.sources import Reader
from .batches import chunks
from .queries import provenance
from .queries.provenance import EventData, Ids, InstanceData, UnstartedItem
from .queries.selections import BATCH
from .values import Scalar, Values, scalars

# They steer a waiting step, and a graph need not spell them out.
ENGINE_WORDS = {"next", "completed", "failed", "cancelled", "subject", "any", "started"}


class Disclosures(NamedTuple):
    events: list[str]  # about the subject
    direct: Ids  # the first hop, and those events
    relayed: Ids  # later hops
    marked: list[str]  # those of either whose provenance names the subject or the owner
    items: list[UnstartedItem]  # of maps, that name the subject and have no child
    values: Values
    personal: set[Scalar]  # the subject's id and fields
    common: set[Scalar]  # no one's data


class KnownValues:
    """The values that an instance has from its graph or its subject. Each is read once."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.graph = cache(self._read_graph)
        self.literals = cache(self._read_literals)
        self.subject = cache(self._read_subject)

    def _read_graph(self, version_id: str) -> dict[str, Any]:
        with self._runtime.database.open() as tx:
            return provenance.graph(tx, version_id) or {}

    def _read_literals(self, version_id: str) -> set[Scalar]:
        return {each for each in scalars(self.graph(version_id)) if isinstance(each, str)}

    def _read_subject(self, kind: str, identity: str, owner: str | None) -> set[Scalar]:
        """Its id and, if this process can load it, its fields. An `owner` of None is any."""
        own = scalars(identity, owner)
        runtime = self._runtime
        if kind in runtime.subjects.types:
            with (
                isolated(f"Loading a {kind} during an erasure or export"),
                runtime.acting_for(owner or ""),
                Reader(runtime.database) as reader,
            ):
                subject = runtime.subjects.source(kind).load(reader, identity)
                if subject and (owner is None or runtime.subjects.belongs(subject, owner)):
                    own |= scalars(
                        *(plain(subject.raw(n), n, "invalid_value") for n in subject.fields)
                    )
        return own


def instances_of(tx: Transaction, ids: Iterable[str]) -> Iterator[InstanceData]:
    for some in chunks(list(dict.fromkeys(ids)), BATCH):
        yield from provenance.instances_by_id(tx, some)


def events_of(tx: Transaction, ids: Iterable[str]) -> Iterator[EventData]:
    for some in chunks(list(dict.fromkeys(ids)), BATCH):
        yield from provenance.events_by_id(tx, some)


def start_data(row: InstanceData) -> list[Any]:
    return [row.input, row.trigger.get("payload"), row.key]
