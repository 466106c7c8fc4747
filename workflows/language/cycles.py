"""Walks over a graph's edges. None recurses, since a chain may be longer than Python's stack."""

from collections.abc import Collection, Iterable, Iterator, Mapping

Links = Mapping[str, Collection[str]]
"""Each node's id, with the ids that its edges lead to."""


def reached(links: Links, starts: Iterable[str], avoiding: Collection[str] = ()) -> set[str]:
    """`starts` and every node that a path leads to from them."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for target in links[pending.pop()]:
            if target not in seen and target not in avoiding:
                seen.add(target)
                pending.append(target)
    return seen


def reverse(links: Links) -> Links:
    sources: dict[str, list[str]] = {node: [] for node in links}
    for node, targets in links.items():
        for target in targets:
            sources[target].append(node)
    return sources


def depth_first(links: Links) -> tuple[list[str], list[list[str]]]:
    """The nodes in the order in which a search finishes them, and the cycles that it meets."""
    finished: dict[str, None] = {}
    cycles: dict[frozenset[str], list[str]] = {}
    for root in links:
        path: dict[str, Iterator[str]] = {} if root in finished else {root: iter(links[root])}
        while path:
            node = next(reversed(path))
            target = next(path[node], None)
            if target is None:
                del path[node]
                finished[node] = None
            elif target in path:
                trail = list(path)
                cycle = trail[trail.index(target) :]
                cycles.setdefault(frozenset(cycle), cycle)
            elif target not in finished:
                path[target] = iter(links[target])
    return list(finished), list(cycles.values())


def nodes_on_cycles(links: Links) -> set[str]:
    """The nodes that can be visited twice, by Kosaraju's strongly connected components."""
    sources = reverse(links)
    placed: set[str] = set()
    cyclic: set[str] = set()
    for node in reversed(depth_first(links)[0]):
        if node not in placed:
            component = reached(sources, [node], avoiding=placed)
            placed |= component
            if len(component) > 1 or node in links[node]:
                cyclic |= component
    return cyclic
