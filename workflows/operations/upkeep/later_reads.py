"""Whether an instance would go on to read what an erasure takes out of it."""

import re
from collections.abc import Collection

import msgspec

from ...db.transaction import Transaction
from ...engine.runtime import Runtime, UnreadableVersion
from ...language.cycles import reached
from ...store.instances import Instance
from ...store.rows import names_of

START = ""  # in place of a node, for the input and the trigger

_PATH = re.compile(r'\b(?:steps\.([^."]+)|input\.|trigger\.)|"(?:input|trigger)"(?!:)')


def would_read(
    runtime: Runtime, tx: Transaction, instance: Instance, changed: Collection[str]
) -> bool:
    """`changed` has the nodes whose output changes, and perhaps START."""
    origin, state = instance
    try:
        graph = runtime.program(tx, origin.version_id).graph
    except UnreadableVersion:
        return True
    links = {node.id: node.edges.values() for node in graph.nodes.values()}
    ahead = {state.node, *reached(links, [state.node])} - {graph.trigger.id}
    for node in map(graph.nodes.__getitem__, ahead):
        step = runtime.catalogue.get(node.type)
        if step is None or not step.reads_only_config or node.escalations:
            return True
        if node.id == state.node and state.wait and not node.on_cycle:
            continue  # it has read its config
        for name in _PATH.findall(msgspec.json.encode(node.config).decode()):
            names = [START] if name == graph.trigger.id else names_of(origin, name)
            if any(each in changed for each in names):
                return True
    return False
