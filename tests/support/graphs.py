"""Short ways to write graphs and templates in tests."""

from itertools import pairwise

GRAPH = "roundly.workflows.graph/v1"
TEMPLATE = "roundly.workflows.template/v1"


def node(id, type, config=None, **more):
    return {"id": id, "type": type, "config": config or {}, **more}


def graph(nodes, edges, *, trigger=None, settings=None):
    """Adds the nodes `start` and `done`. An edge is "from to" or "from outcome to"."""
    written = []
    for edge in edges:
        source, *outcome, target = edge.split()
        written.append(
            {"from": source, "to": target} | ({"outcome": outcome[0]} if outcome else {})
        )
    return {
        "schema": GRAPH,
        "settings": settings or {},
        "nodes": [
            node("start", "trigger", trigger or {"trigger": "manual"}),
            *nodes,
            node("done", "end"),
        ],
        "edges": written,
    }


def chain(*nodes, **options):
    """The nodes in a row, each of whose outcomes leads to the next."""
    edges = []
    for source, target in pairwise([node("start", "trigger"), *nodes, node("done", "end")]):
        edges += [f"{source['id']} {outcome} {target['id']}" for outcome in _outcomes(source)]
    return graph(nodes, edges, **options)


def _outcomes(source):
    config = source["config"]
    if source["type"] == "wait":
        ended = "received" if "event" in config else "met"
        return [ended, "timed_out"] if "timeout" in config else [ended]
    if source["type"] == "start_workflow":
        return ["completed", "failed", "cancelled"] if config.get("wait") else ["started"]
    return ["true", "false"] if source["type"] == "condition" else ["next"]


def template(key, graph, subject_type=None, **definition):
    about = {"key": key, "name": key, "subject_type": subject_type} | definition
    return {"schema": TEMPLATE, "definition": about, "graph": graph}


def publish(wf, key, graph, subject_type=None, owner=None):
    (result,) = wf.definitions.sync(template(key, graph, subject_type), publish=True, owner=owner)
    assert result.status == "published", [str(issue) for issue in result.report.errors]
    return key
