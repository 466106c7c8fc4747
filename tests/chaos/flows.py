"""The graphs of the load, and how an instance of each must end for its input."""

from unittest.mock import ANY

from tests.proof.checker import Ending
from tests.support.graphs import chain, graph, node, publish

from .steps import value_of

# A quick instance is cheap, so most of the work is still the others'.
SHARES = {
    "quick": 60,
    "single": 24,
    "pay": 4,
    "retry": 2.5,
    "timer": 3,
    "event": 3,
    "approval": 1.2,
    "parent": 1.3,
    "map": 1,
}
SCHEDULES = ("minutely-a", "minutely-b")
ITEMS = [0, 1, 2]
_LOW = 100

_N = {"ref": "input.n"}
_INPUTS = [{"name": "n", "type": "integer"}, {"name": "item", "type": "integer"}]
_NUMBERED = {"trigger": "manual", "inputs": _INPUTS}
_GIVEN_BY = {"wait": "payload.n", "start_workflow": "output.value", "stepwell.map": "results"}


def _each(type, names):
    return [node(name, type) for name in names.split()]


def _graphs():
    is_mine = {"field": "trigger.n", "op": "equals", "value": _N}
    is_low = {"field": "input.n", "op": "lt", "value": _LOW}
    ask = {"approvers": [{"kind": "user", "id": "ada"}]}
    each = {"definition": "item", "items": ITEMS, "concurrency": 2, "input": {"n": _N}}
    child = {"definition": "pay", "wait": True, "input": {"n": _N}}
    pay, a = node("pay", "chaos.pay"), node("a", "chaos.quick")
    choice = node("if", "condition", {"when": is_low})
    forever = node("forever", "wait", {"event": "chaos.never"})
    rows = {
        "single": _each("chaos.single", "a b c"),
        "fatal": [*_each("chaos.single", "a"), node("b", "chaos.single", {"fatal": True})],
        "pay": [pay, a, node("later", "chaos.async_pay")],
        "item": [pay],
        "slow-pay": [node("pay", "chaos.pay", {"slow": True})],
        "retry": [node("flaky", "chaos.flaky_pay"), a],
        "timer": [a, node("sleep", "delay", {"for": "PT1S"}), pay],
        "event": [a, node("wait", "wait", {"event": "chaos.go", "where": is_mine}), pay],
        "parent": [node("child", "start_workflow", child), a],
        "hold": [node("hold", "chaos.hold")],
        "async-hold": [node("hold", "chaos.async_hold")],
        "single-hold": [node("hold", "chaos.single_hold"), a],
        "waiting": [forever],
    }
    graphs = {key: chain(*nodes, trigger=_NUMBERED) for key, nodes in rows.items()}
    graphs["quick"] = graph(
        [*_each("chaos.quick", "a b"), choice, *_each("chaos.quick", "low high c")],
        ["start a", "a b", "b if", "if true low", "if false high", "low c", "high c", "c done"],
        trigger=_NUMBERED,
    )
    graphs["approval"] = graph(
        [node("ask", "approval", ask), pay],
        ["start ask", "ask approved pay", "ask rejected done", "ask expired done", "pay done"],
        trigger=_NUMBERED,
    )
    graphs["map"] = graph(
        [node("each", "stepwell.map", each), a],
        ["start each", "each completed a", "each failed done", "a done"],
        trigger=_NUMBERED,
    )
    awaiting = node("child", "start_workflow", {"definition": "waiting", "wait": True})
    for key, only in {"expiring": forever, "expiring-parent": awaiting}.items():
        graphs[key] = chain(only, trigger=_NUMBERED, settings={"deadline": "P1D"})
    for key in SCHEDULES:
        trigger = {"trigger": "schedule", "cron": "* * * * *", "missed": "all"}
        graphs[key] = chain(pay, trigger=trigger)
    return graphs


def _passing_values_on(graph):
    """Each of our steps reads what the nodes before it gave, and the end gives the last one's."""
    nodes, readable = [], {}  # by each node
    for each in graph["nodes"]:
        is_ours, config = each["type"].startswith("chaos."), each["config"]
        before = (readable[edge["from"]] for edge in graph["edges"] if edge["to"] == each["id"])
        paths = list(dict.fromkeys(path for some in before for path in some))
        earlier = [{"ref": path} for path in paths]
        if is_ours:
            config = config | {"earlier": earlier}
        elif each["type"] == "end" and earlier:
            config = {"output": {"value": earlier[-1]}}
        nodes.append(each | {"config": config})
        given = "value" if is_ours else _GIVEN_BY.get(each["type"])
        readable[each["id"]] = paths + [f"steps.{each['id']}.output.{given}"] * bool(given)
    return graph | {"nodes": nodes}


def publish_all(wf):
    for key, each in _graphs().items():
        publish(wf, key, _passing_values_on(each))


def is_approved(n):
    return n % 3 != 0


def ending(definition, given, attempts=None):
    """If nothing breaks it off. Written apart from the graphs, so that it is a second opinion.

    `attempts` has the attempt that completed each node, whose output must be the one that is kept.
    """
    n, earlier, outputs = given.get("n"), [], []
    middle = _middle(definition, n)
    for name in middle:
        match name:
            case "if" | "forever":
                output = {}
            case "sleep" | "ask":
                output = ANY  # times and ids
            case "wait":
                output = {"payload": {"n": n}}
                earlier.append(n)
            case "child":
                output = {"instance": ANY, "output": ending("pay", given).output}
                earlier.append(output["output"]["value"])
            case "each":
                results = [ending("item", given | {"item": item}).output for item in ITEMS]
                output = _ALL_MAPPED | {"results": results}
                earlier.append(results)
            case _:
                earlier.append(value_of(given, name, earlier))
                output = {"value": earlier[-1], "attempt": (attempts or {}).get(name)}
        outputs.append(output)
    last = {"value": earlier[-1] if earlier else None}
    return Ending("completed", ["start", *middle, "done"], last, outputs=[{}, *outputs, last])


def _middle(definition, n):
    match definition:
        case "quick":
            return ["a", "b", "if", "low" if n < _LOW else "high", "c"]
        case "approval":
            return ["ask", "pay"] if is_approved(n) else ["ask"]
        case _:
            return _PATHS[definition].split()


_ALL_MAPPED = {
    "count": len(ITEMS),
    "completed": len(ITEMS),
    "failed": 0,
    "failures": [],
    "truncated": False,
}
_PATHS = dict.fromkeys(("item", "slow-pay", *SCHEDULES), "pay") | {
    "single": "a b c",
    "fatal": "a b",
    "pay": "pay a later",
    "retry": "flaky a",
    "timer": "a sleep pay",
    "event": "a wait pay",
    "parent": "child a",
    "map": "each a",
    "hold": "hold",
    "async-hold": "hold",
    "single-hold": "hold a",
    "waiting": "forever",
    "expiring": "forever",
    "expiring-parent": "child",
}
