"""Random graphs, made of blocks. A block's other outcomes may jump ahead, or to a failed end."""

import itertools
import zlib
from copy import deepcopy

from tests.support.graphs import GRAPH, chain, node

ITEMS = range(4)  # the values of the one input
PEOPLE = [{"kind": "user", "id": "ada"}, {"kind": "user", "id": "bob"}]
_TRIGGER = {
    "trigger": "manual",
    "inputs": [
        {"name": "item", "type": "integer"},
        {"name": "tag", "type": "string"},
        {"name": "lap", "type": "integer"},
    ],
}
_ITEM = {"ref": "input.item"}
_PLAIN = ("sim.pay", "sim.pay", "sim.quick", "sim.quick", "sim.async", "sim.limited", "sim.apart")
SINGLE = {"max_attempts": 1}
_OF_ANY = (
    *("plain", "plain", "single", "troubled", "failing", "hold", "condition", "branch", "delay"),
    *(
        "wait",
        "wait",
        "wait",
        "events",
        "emit",
        "notify",
        "webhook",
        "http",
        "task",
        "approval",
        "form",
    ),
)
_OF_PARENTS = ("child", "child", "map", "parallel", "loop", "loop")
_OF_OWN_SUBJECT = ("set_field", "transition", "met")


def generate(rng):
    """The graphs by key, each after those that it starts. Only `root` is started from outside."""
    settings = rng.choice(
        [
            *[{}] * 5,
            {"concurrency": rng.randint(1, 2)},
            {"rate": {"limit": 1, "per": "PT2S"}},
            {"deadline": f"PT{rng.randint(2, 8)}S"},
            {"one_per_subject": rng.choice(["queue", "replace"])},
        ]
    )
    blocks = _OF_ANY + _OF_PARENTS + _OF_OWN_SUBJECT * ("one_per_subject" not in settings)
    root = _Builder(rng, "r", blocks).graph(rng.randint(2, 5), settings)
    graphs = {"root": root}
    if '"child"' in (text := str(root).replace("'", '"')):
        priority = {"priority": rng.randint(0, 1)}
        graphs = {"child": _Builder(rng, "c", _OF_ANY).graph(rng.randint(1, 2), priority)} | graphs
    text = str(graphs)
    helpers = {
        "told": chain(node("pay", "sim.pay"), trigger={"trigger": "event", "event": "sim.told"}),
        "nudge": chain(),
    }
    used = {key: graph for key, graph in helpers.items() if f"{key}'" in text}
    if rng.random() < 0.15:
        daily = {"trigger": "schedule", "cron": "0 9 * * *"}
        used["daily"] = chain(node("pay", "sim.pay"), trigger=daily)
    return used | graphs


def with_longer_waits(graph):
    """A next version, to which instances can be moved."""
    changed = deepcopy(graph)
    for each in changed["nodes"]:
        for key in {"for", "timeout"} & each["config"].keys():
            each["config"][key] = f"PT{length(each['config'][key]) + 1}S"
    changed["settings"]["priority"] = 2
    return changed


def value_of(item, place, earlier):
    """What the application's step at this node and visit makes of its input and earlier values."""
    return zlib.crc32(repr((item, place, earlier)).encode())


def valued(graph):
    """The nodes whose outputs have such a value."""
    return [each["id"] for each in graph["nodes"] if each["type"].startswith("sim.")]


def length(duration):
    return int(duration[2:-1])


class _Builder:
    """Builds from the end backwards. Each block is given what follows it, and gives its entry."""

    def __init__(self, rng, prefix, blocks):
        self._rng, self._blocks = rng, blocks
        self._ids = (f"{prefix}{number}" for number in itertools.count(1))
        self._nodes = [node("done", "end", {"output": {"item": _ITEM}})]
        self._edges, self._ahead, self._loop = [], ["done"], None

    def graph(self, size, settings):
        self._add("trigger", _TRIGGER, {"next": self._row(size, "done")}, id="start")
        for each in valued({"nodes": self._nodes}):
            self._nodes[0]["config"]["output"][each] = {"ref": f"steps.{each}.output.value"}
        if any(edge["to"] == "bad" for edge in self._edges):
            self._nodes.append(node("bad", "end", {"status": "failed"}))
        return {"schema": GRAPH, "settings": settings, "nodes": self._nodes, "edges": self._edges}

    def _row(self, size, then):
        for _ in range(size):
            then = getattr(self, f"_{self._rng.choice(self._blocks)}_block")(then)
            self._ahead.append(then)
        return then

    def _add(self, type, config, edges, id=None, **more):
        id = id or next(self._ids)
        self._nodes.append(node(id, type, config, **more))
        self._edges += [{"from": id, "outcome": each, "to": to} for each, to in edges.items()]
        return id

    def _elsewhere(self):
        return "bad" if self._rng.random() < 0.15 else self._rng.choice(self._ahead[-2:])

    def _outcomes(self, then, first, *others):
        return {first: then} | {each: self._elsewhere() for each in others}

    def _seconds(self):
        return f"PT{self._rng.randint(1, 3)}S"

    def _maybe(self, **keys):
        return keys if self._rng.random() < 0.4 else {}

    def _escalations(self):
        action = self._rng.choice(
            [
                {"type": "start_workflow", "definition": "nudge"},
                {"type": "notify", "notification": "sim.news", "recipients": PEOPLE[:1]},
            ]
        )
        return self._maybe(escalations=[{"after": "PT1S", "actions": [action]}])

    def _is_item(self, op="gt"):
        return {"field": "input.item", "op": op, "value": self._rng.choice(ITEMS)}

    # The application's steps

    def _plain_block(self, then):
        for _ in range(self._rng.randint(1, 3)):
            then = self._add(self._rng.choice(_PLAIN), {}, {"next": then})
        return then

    def _single_block(self, then):
        for _ in range(self._rng.randint(1, 3)):
            edges = {"next": then} | self._maybe(error=self._elsewhere())
            then = self._add("sim.quick", {}, edges, retry=SINGLE)
        return then

    def _troubled_block(self, then):
        trouble = self._rng.choice(["raises", "dawdles", "dawdles", "overruns"])
        return self._add(self._rng.choice(_PLAIN), {"trouble": trouble}, {"next": then})

    def _failing_block(self, then):
        return self._add("sim.fail", {}, {"next": then} | self._maybe(error=self._elsewhere()))

    def _hold_block(self, then):
        return self._add("sim.hold", {}, {"next": then}, **self._escalations())

    # Steps that decide

    def _condition_block(self, then):
        level = {"field": "subject.level", "op": "gt", "value": 1}
        when = level if "set_field" in self._blocks and self._maybe(on=1) else self._is_item()
        return self._add("condition", {"when": when}, self._outcomes(then, "true", "false"))

    def _branch_block(self, then):
        cases = [
            {"outcome": "a", "when": self._is_item()},
            {"outcome": "b", "when": self._is_item("equals")},
        ]
        config = {"cases": cases, "default": "c"}
        return self._add("branch", config, self._outcomes(then, "a", "b", "c"))

    def _loop_block(self, then):
        outer = self._blocks, self._ahead
        self._loop = loop = next(self._ids)
        self._blocks, self._ahead = [each for each in self._blocks if each != "loop"], [loop]
        edges = {"continue": self._row(self._rng.randint(1, 2), loop), "exhausted": then}
        (self._blocks, self._ahead), self._loop = outer, None
        return self._add("loop", {"max": 2}, edges, id=loop)

    # Waits. The step before one asks the outside for what ends it, so the answer races its entry.

    def _delay_block(self, then):
        return self._add("delay", {"for": self._seconds()}, {"next": then})

    def _wait_block(self, then):
        ask, timeout = next(self._ids), self._maybe(timeout=self._seconds())
        config = self._event(ask, "a") | timeout
        edges = self._outcomes(then, "received", *["timed_out"] * bool(timeout))
        wait = self._add("wait", config, edges, **self._escalations())
        return self._ask(ask, wait, [config["event"]], may_ignore=bool(timeout))

    def _events_block(self, then):
        ask, timeout = next(self._ids), self._maybe(timeout=self._seconds())
        events = [self._event(ask, each) for each in "ab"]
        config = {"events": events, "wait_for": self._rng.choice(["all", "any"])} | timeout
        edges = self._outcomes(then, "received", *["timed_out"] * bool(timeout))
        wait = self._add("stepwell.events", config, edges)
        return self._ask(ask, wait, [each["event"] for each in events], may_ignore=bool(timeout))

    def _met_block(self, then):
        ready = {"field": "subject.ready", "op": "equals", "value": True}
        wait = self._add("wait", {"condition": ready, "poll": "P1D"}, {"met": then})
        return self._add("sim.ask", {"by": "change"}, {"next": wait})

    def _event(self, ask, letter):
        own = {
            "field": "trigger.token",
            "op": "equals",
            "value": {"ref": f"steps.{ask}.output.token"},
        }
        return {"event": f"sim.{ask}{letter}"} | self._maybe(where=own) | self._maybe(match="any")

    def _ask(self, ask, wait, events, may_ignore):
        config = {"by": self._rng.choice(["emit", "emit", "signal"]), "events": events}
        return self._add("sim.ask", config | {"may_ignore": may_ignore}, {"next": wait}, id=ask)

    def _approval_block(self, then):
        config = {"approvers": PEOPLE} | self._maybe(expires_in=self._seconds())
        edges = self._outcomes(then, "approved", "rejected", "expired")
        return self._add("approval", config, edges, **self._escalations())

    def _form_block(self, then):
        expiry = self._maybe(expires_in=self._seconds())
        config = {"assignees": PEOPLE, "form": "sim_form"} | expiry
        edges = self._outcomes(then, "submitted", *["expired"] * bool(expiry))
        return self._add("stepwell.form", config, edges)

    # Effects

    def _set_field_block(self, then):
        return self._add("set_field", {"field": "subject.level", "value": _ITEM}, {"next": then})

    def _transition_block(self, then):
        edges = self._outcomes(then, "transitioned", "denied")
        return self._add("transition", {"transition": "ship"}, edges)

    def _emit_block(self, then):
        return self._add("stepwell.emit", {"event": "sim.told"}, {"next": then})

    def _notify_block(self, then):
        config = {"notification": "sim.news", "recipients": PEOPLE[1:]}
        return self._add("notify", config, {"next": then})

    def _webhook_block(self, then):
        return self._add("webhook", {"endpoint": "erp", "event": "sim.sent"}, {"queued": then})

    def _http_block(self, then):
        config = {"method": "POST", "url": "https://service.invalid/", "body": {"item": _ITEM}}
        config["outcomes"] = {"200": "even", "404": "odd"}
        return self._add("stepwell.http", config, self._outcomes(then, "even", "odd"))

    def _task_block(self, then):
        return self._add("stepwell.task", {"task": "sim.double", "args": [_ITEM]}, {"next": then})

    # Children, whose input says which visit started them

    def _child(self, id, **given):
        lap = {"ref": f"steps.{self._loop}.output.iteration"} if self._loop else 0
        return {"definition": "child", "input": {"tag": id, "lap": lap, **given}}

    def _child_block(self, then):
        id, wait = next(self._ids), self._rng.random() < 0.7
        outcomes = ("completed", "failed", "cancelled") if wait else ("started",)
        config = self._child(id, item=_ITEM) | {"wait": wait}
        return self._add("start_workflow", config, self._outcomes(then, *outcomes), id=id)

    def _map_block(self, then):
        id, items = next(self._ids), self._rng.sample(ITEMS, self._rng.randint(1, 3))
        config = self._child(id) | {"items": items, "concurrency": self._rng.randint(1, 2)}
        config |= self._maybe(on_failure="continue")
        return self._add("stepwell.map", config, self._outcomes(then, "completed", "failed"), id=id)

    def _parallel_block(self, then):
        id = next(self._ids)
        branches = {f"b{item}": self._child(id, item=item) for item in self._rng.sample(ITEMS, 2)}
        config = {"branches": branches} | self._maybe(wait_for="first")
        edges = self._outcomes(then, "completed", "failed")
        return self._add("stepwell.parallel", config, edges, id=id)
