"""Walking every outcome that a dry run has to assume."""

from collections import deque

from .effort import Effort, Spent
from .start import Start
from .views import Branch, Exploration
from .walk import Walk

MAX_WALKS = 500

Script = tuple[str, ...]


def explore(start: Start) -> Exploration:
    """Untried outcomes come first, so that the limit hides as few nodes as it can."""
    effort = Effort()
    first = Walk(start, effort=effort)
    root = Exploration(first.result)
    taken: set[tuple[str, str]] = set()
    novel: deque[tuple[Branch, Script]] = deque()
    others: deque[tuple[Branch, Script]] = deque()

    def charge(walk: Walk, given: int) -> None:
        """As JSON, the tree repeats a run at each choice that it adds."""
        effort.add(walk.size * (1 + len(walk.choices[given:])))

    def graft(branch: Branch, walk: Walk, given: int) -> None:
        root.runs.append(walk.result)
        taken.update((choice.node, choice.taken) for choice in walk.choices)
        script = tuple(choice.taken for choice in walk.choices)
        for depth, choice in enumerate(walk.choices[given:], given):
            for outcome in choice.offered:
                if outcome != choice.taken:
                    queue = others if (choice.node, outcome) in taken else novel
                    if len(queue) < MAX_WALKS:  # no more could be walked
                        queue.append((branch, (*script[:depth], outcome)))
                    taken.add((choice.node, outcome))
            branch.branches_at = choice.node
            branch = branch.branches.setdefault(choice.taken, Branch(walk.result))

    charge(first, 0)
    graft(root, first, 0)
    while (novel or others) and len(root.runs) < MAX_WALKS:
        parent, script = (novel or others)[0]
        try:
            charge(walk := Walk(start, script, effort), len(script))
        except Spent:
            break
        (novel or others).popleft()
        graft(parent.branches.setdefault(script[-1], Branch(walk.result)), walk, len(script))
    visited = {visit.node for run in root.runs for visit in run.path}
    root.unreached = [node for node in start.program.graph.nodes if node not in visited]
    root.complete = not (novel or others)
    return root
