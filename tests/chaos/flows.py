"""The graphs of the load, and how an instance of each must end for its input `n`."""

from tests.support.graphs import chain, graph, node, publish

# A quick instance is cheap, so most of the work is still the others'.
SHARES = {
    "quick": 84,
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
_NUMBERED = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]}


def _quick(*names):
    return [node(name, "chaos.quick") for name in names]


def _graphs():
    is_mine = {"field": "trigger.n", "op": "equals", "value": _N}
    is_low = {"field": "input.n", "op": "lt", "value": _LOW}
    ask = {"approvers": [{"kind": "user", "id": "ada"}]}
    each = {"definition": "item", "items": ITEMS, "concurrency": 2, "input": {"n": _N}}
    child = {"definition": "pay", "wait": True, "input": {"n": _N}}
    pay = node("pay", "chaos.pay")
    rows = {
        "pay": [pay, *_quick("a"), node("later", "chaos.async_pay")],
        "item": [pay],
        "retry": [node("flaky", "chaos.flaky_pay"), *_quick("a")],
        "timer": [*_quick("a"), node("sleep", "delay", {"for": "PT1S"}), pay],
        "event": [*_quick("a"), node("wait", "wait", {"event": "chaos.go", "where": is_mine}), pay],
        "parent": [node("child", "start_workflow", child), *_quick("a")],
        "hold": [node("hold", "chaos.hold")],
        "async-hold": [node("hold", "chaos.async_hold")],
    }
    graphs = {key: chain(*nodes, trigger=_NUMBERED) for key, nodes in rows.items()}
    graphs["quick"] = graph(
        [*_quick("a", "b", "low", "high", "c"), node("if", "condition", {"when": is_low})],
        ["start a", "a b", "b if", "if true low", "if false high", "low c", "high c", "c done"],
        trigger=_NUMBERED,
    )
    graphs["approval"] = graph(
        [node("ask", "approval", ask), pay],
        ["start ask", "ask approved pay", "ask rejected done", "ask expired done", "pay done"],
        trigger=_NUMBERED,
    )
    graphs["map"] = graph(
        [node("each", "stepwell.map", each), *_quick("a")],
        ["start each", "each completed a", "each failed done", "a done"],
        trigger=_NUMBERED,
    )
    for key in SCHEDULES:
        trigger = {"trigger": "schedule", "cron": "* * * * *", "missed": "all"}
        graphs[key] = chain(pay, trigger=trigger)
    return graphs


def publish_all(wf):
    for key, each in _graphs().items():
        publish(wf, key, each)


def is_approved(n):
    return n % 3 != 0


def path(definition, n):
    """Written apart from the graphs, so that it is a second opinion."""
    match definition:
        case "quick":
            middle = f"a b if {'low' if n < _LOW else 'high'} c"
        case "approval":
            middle = "ask pay" if is_approved(n) else "ask"
        case _:
            middle = _PATHS[definition]
    return ["start", *middle.split(), "done"]


_PATHS = dict.fromkeys(("item", *SCHEDULES), "pay") | {
    "pay": "pay a later",
    "retry": "flaky a",
    "timer": "a sleep pay",
    "event": "a wait pay",
    "parent": "child a",
    "map": "each a",
    "hold": "hold",
    "async-hold": "hold",
}
