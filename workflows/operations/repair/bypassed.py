"""The steps that lie behind an instance's place in a graph, and that it has never run."""

from collections.abc import Collection, Mapping

from ...language.cycles import reached, reverse
from ...language.graph import Graph


def bypassed_steps(graph: Graph, place: str, taken: Mapping[str, Collection[str]]) -> list[str]:
    """In the graph's order. `taken` has the outcomes by which it left each node that it has run.

    It went no other way from those, so a step on another branch was not bypassed.
    """
    every = {each.id: list(each.edges.values()) for each in graph.nodes.values()}
    every[place] = []
    links = every | {
        name: ways
        for name, outcomes in taken.items()
        if name in every and name != place
        if (ways := [to for outcome, to in graph.nodes[name].edges.items() if outcome in outcomes])
    }
    if place not in reached(links, [graph.trigger.id]):  # a mapping has put it on another branch
        links = every
    behind = reached(links, [graph.trigger.id]) & reached(reverse(links), [place])
    behind -= {graph.trigger.id, place, *taken}
    return [name for name in graph.nodes if name in behind]
