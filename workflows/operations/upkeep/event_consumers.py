"""Which stored events some instance might still take."""

from collections.abc import Sequence
from datetime import datetime

from ...db.transaction import Transaction
from ...engine.runtime import Runtime, UnreadableVersion
from ...language.cycles import reached
from ...steps.host import HostStep
from ...store.rows import subject_key
from .queries import pruning
from .queries.pruning import EventCursor, NodeCursor, OldEvent, SubjectCursor

_ANY = "*"  # for a graph that cannot be read here
_HOST = "*host"  # for whatever a host step asks for


class EventConsumers:
    """The active and the failed instances, but for those in `gone`.

    Event cursors only move forward, and a new instance takes nothing from before its start, so
    what is spent now stays spent. A host step may ask for any event, but an instance may wait for
    years, so while it waits its host steps keep only the events about its own subject.
    """

    def __init__(self, runtime: Runtime, tx: Transaction, gone: Sequence[str]) -> None:
        self._runtime = runtime
        self._ahead: dict[tuple[str, str], set[str]] = {}
        self._cursors: dict[tuple[str, str], datetime] = {}
        for row in pruning.node_cursors(tx, gone):
            names = self._names(tx, row)
            self._note(row, names - {_HOST} if row.status == "waiting" else names)
        for awaited in pruning.event_cursors(tx):
            self._note(awaited, {awaited.name})

    def spent(self, tx: Transaction, events: Sequence[OldEvent]) -> list[OldEvent]:
        """Those that none might take."""
        left = [event for event in events if not self._may_take(event)]
        cursors: dict[tuple[str, str], datetime] = {}
        subjects = {event.subject for event in left if event.subject}
        for row in pruning.waiting_on(tx, subjects) if subjects else ():
            if _HOST in self._names(tx, row):
                key = (row.owner, subject_key(row.subject_type, row.subject_id))
                cursors[key] = min(row.cursor, cursors.get(key, row.cursor))
        return [each for each in left if not _after(each, cursors.get((each.owner, each.subject)))]

    def _may_take(self, event: OldEvent) -> bool:
        names = (event.name, _ANY, _HOST)
        return any(_after(event, self._cursors.get((event.owner, name))) for name in names)

    def _note(self, row: NodeCursor | EventCursor, names: set[str]) -> None:
        for key in ((row.owner, name) for name in names):
            self._cursors[key] = min(row.cursor, self._cursors.get(key, row.cursor))

    def _names(self, tx: Transaction, row: NodeCursor | SubjectCursor) -> set[str]:
        place = (row.version_id, row.node)
        if place not in self._ahead:
            self._ahead[place] = _events_ahead(self._runtime, tx, *place)
        return self._ahead[place]


def _after(event: OldEvent, cursor: datetime | None) -> bool:
    return cursor is not None and cursor < event.committed_by


def _events_ahead(runtime: Runtime, tx: Transaction, version_id: str, node_id: str) -> set[str]:
    """The names that may be waited for from this node on."""
    try:
        nodes = runtime.program(tx, version_id).graph.nodes
    except UnreadableVersion:
        return {_ANY}
    links = {node.id: node.edges.values() for node in nodes.values()}
    names = set()
    for node in map(nodes.__getitem__, {node_id, *reached(links, [node_id])}):
        step = runtime.catalogue.get(node.type)
        if step is None or isinstance(step, HostStep):
            names.add(_HOST)
        else:
            names.update(step.events(node.config))
    return names
