"""How an instance should have ended, by its graph and by what the outside did.

It walks the written graph with rules of its own. Where a race allows several outcomes, it follows
the one that the instance took. It works each output out from the input and its own earlier ones.
"""

import operator
from collections import Counter, defaultdict
from math import inf
from unittest.mock import ANY

from tests.proof.checker import Ending, Violation, is_lost
from tests.proof.simulation.faults import ATTEMPTS
from tests.proof.simulation.flows import length, value_of, valued
from tests.proof.simulation.scheduler import seconds

_FANS = ("stepwell.map", "stepwell.parallel")


class Oracle:
    """What is wrong beside an ending is kept in `violations`."""

    def __init__(self, graphs, outside, runs, effects, crashes):
        self.effects, self.crashes = effects, crashes
        self.graphs, self.outside, self.violations = graphs, outside, []
        self.runs, self.children = {run.id: run for run in runs}, defaultdict(list)
        for run in runs:
            self.children[run.parent_id].append(run)
        self._count_starts(runs)

    def __call__(self, run):
        return _Walk(self, run).ending()

    def max_attempts(self, run, node_id):
        node = next(each for each in self.graphs[run.definition]["nodes"] if each["id"] == node_id)
        budgets = 1 + sum(each.may_count for each in self.outside.made["retry", run.id])
        return budgets * node.get("retry", {}).get("max_attempts", ATTEMPTS)

    def accepted_at(self, *what):
        return min((each.accepted_at for each in self.outside.made[what]), default=inf)

    def may_count(self, *what):
        return any(each.may_count for each in self.outside.made[what])

    def _count_starts(self, runs):
        emits = [step for run in runs for step in run.visits if step.step_type == "stepwell.emit"]
        told = [id for step in emits if step.status == "completed" for id in step.output["started"]]
        started = Counter(run.definition for run in runs)
        if not (len(set(told)) == len(told) <= started["told"] <= len(emits)):
            message = f"{len(emits)} visits emitted, and started {started['told']} instances"
            self.violations.append(Violation("wrong_effect", "", message))


class _Walk:
    def __init__(self, oracle, run):
        self._oracle, self._outside, self._run = oracle, oracle.outside, run
        graph = oracle.graphs[run.definition]
        self._settings = graph["settings"]
        self._nodes = {each["id"]: each for each in graph["nodes"]}
        self._edges = {(e["from"], e.get("outcome", "next")): e["to"] for e in graph["edges"]}
        is_root = run.definition == "root"
        self._item = self._outside.starts[run.key] if is_root else run.input.get("item")
        self._level, self._shipped, self._lap, self._token = 0, False, 0, None
        self._path, self._outputs = [], []
        self._values = dict.fromkeys(valued(graph))

    def ending(self):
        ending = self._walk()
        unseen = len(self._run.visits) - len(self._outputs)  # a visit that did not leave by an edge
        return ending._replace(outputs=self._outputs + [ending.output or ANY] * unseen)

    def _walk(self):
        run, path, place = self._run, self._path, "start"
        self._check_attempts()
        self._check_deliveries()
        for step in run.visits:
            path.append(place)
            if step.node != place:
                return Ending("gone on", path)
            node = self._nodes[place]
            if step.status == "cancelled":
                self._children(node, step)
                return self._broken_off(step)
            if node["type"] == "end":
                return self._at_end(node)
            allowed = self._allowed(node, step)
            outcome = step.outcome if step.outcome in allowed else allowed[0]
            if outcome is None:
                code = step.error.code if is_lost(step) else "broken"
                return self._unless_cancelled(Ending("failed", path, {}, code))
            self._outputs.append(output := self._output(node, step, outcome))
            if place in self._values:
                self._values[place] = output.get("value")
            place = self._edges.get((place, outcome), outcome)
        return Ending("gone on", [*path, place])

    def _expect(self, holds, message):
        if not holds:
            place = f"at {self._path[-1]}, " if self._path else ""
            self._oracle.violations.append(Violation("wrong_effect", self._run.id, place + message))

    # Endings

    def _at_end(self, node):
        if node["config"].get("status") == "failed":
            return self._unless_cancelled(Ending("failed", self._path, {}, "ended_by_graph"))
        output = {"item": self._item} | self._values if node["config"] else {}
        return self._unless_cancelled(Ending("completed", self._path, output))

    def _unless_cancelled(self, ending):
        return (
            Ending("cancelled")
            if self._oracle.accepted_at("cancel", self._run.id) < inf
            else ending
        )

    def _broken_off(self, step):
        run, oracle = self._run, self._oracle
        latest = max((each.at for each in oracle.effects if each.instance_id == run.id), default=0)
        self._expect(latest <= seconds(step.finished_at), "an effect was made after its end")
        deadline = self._settings.get("deadline")
        if run.failure and deadline:
            asked_at = min(each.due_at for each in self._outside.made["start", run.key])
            if seconds(step.finished_at) >= asked_at + length(deadline):
                return Ending("failed", self._path, {}, "deadline_exceeded")
        parent = oracle.runs.get(run.parent_id)
        left = (
            [each for each in parent.visits if each.node == run.input.get("tag")] if parent else []
        )
        reasons = {
            "by": oracle.may_count("cancel", run.id),
            "replaced": self._settings.get("one_per_subject") == "replace",
            "parent_cancelled": parent and parent.status == "cancelled",
            "parent_expired": parent and parent.status == "failed",
            "parent_skipped": any(each.status == "skipped" for each in left),
            "parent_moved_on": any(each.status != "completed" for each in left),
            "sibling_won": any(each.step_type == "stepwell.parallel" for each in left),
            "sibling_failed": any(each.step_type in _FANS for each in left),
        }
        with_reason = reasons.get((run.cancel_reason or "none").split()[0])
        return Ending("cancelled" if with_reason else "gone on", self._path, {})

    # What holds for the whole instance

    def _check_attempts(self):
        """Beside what a step is meant to fail with, only a crash may cost an attempt."""
        for step in (each for each in self._run.steps if each.status == "failed"):
            trouble = step.attempt == 1 and self._nodes[step.node]["config"].get("trouble")
            planned = {"sim.fail": "broken", "stepwell.http": "bad_status:503"}.get(step.step_type)
            planned = {"raises": "exception", "overruns": "worker_timeout"}.get(trouble, planned)
            crashed = any(crash.explains(step) for crash in self._oracle.crashes)
            fits = step.error.code == planned or crashed
            self._expect(fits, f"{step.node} failed with {step.error}")

    def _check_deliveries(self):
        run, outside, visits = self._run, self._outside, self._run.visits
        self._expect(
            (run.id, f"instance.{run.status}") in outside.endings, "no listener heard its end"
        )
        notifying = [each.status for each in visits if each.step_type == "notify"]
        news = len(outside.news[run.id, "sim.news", "bob"])
        self._expect(notifying.count("completed") <= news <= len(notifying), f"it sent {news} news")
        escalating = sum("escalations" in self._nodes[each.node] for each in visits)
        nudges = sum(each.definition == "nudge" for each in self._oracle.children[run.id])
        reminders = len(outside.news[run.id, "sim.news", "ada"])
        revived = len(outside.made["retry", run.id])
        self._expect(nudges + reminders <= escalating + revived, "it escalated too often")
        for step in visits:
            if step.step_type == "sim.hold" and step.status == "cancelled":
                self._expect(
                    (run.id, step.node, step.visit) in outside.undone, "no hook was called"
                )

    # The outcomes that a visit may have. None stands for failing the instance.

    def _allowed(self, node, step):
        self._children(node, step)
        if step.status == "skipped":
            self._expect(
                self._oracle.may_count("skip", self._run.id, step.node), "nobody skipped it"
            )
            return [step.outcome]
        if "retry" in node and is_lost(step):
            return ["error" if (step.node, "error") in self._edges else None]
        rule = getattr(self, "_" + node["type"].rpartition(".")[2], None)
        return rule(node["config"], step) if rule else ["next"]

    def _entered_at(self, step):
        attempts = (each for each in self._run.steps if each.number == step.number)
        return seconds(min(each.started_at for each in attempts if each.started_at))

    def _has_lasted(self, step, duration):
        return seconds(step.finished_at) >= self._entered_at(step) + length(duration) - 1e-6

    def _holds(self, when):
        value = self._item if when["field"] == "input.item" else self._level
        return {"gt": operator.gt, "equals": operator.eq}[when["op"]](value, when["value"])

    def _condition(self, config, _step):
        return ["true" if self._holds(config["when"]) else "false"]

    def _branch(self, config, _step):
        taken = (case["outcome"] for case in config["cases"] if self._holds(case["when"]))
        return [next(taken, config["default"])]

    def _loop(self, config, step):
        lap = self._path.count(step.node)
        self._lap = lap if lap <= config["max"] else 0
        return ["continue" if self._lap else "exhausted"]

    def _fail(self, _config, step):
        mended = ["next"] * (self._run.id in self._outside.mended)
        if (step.node, "error") in self._edges:
            return ["error", *mended]
        retried = self._oracle.accepted_at("retry", self._run.id) < inf
        return mended if retried else [None, *mended]

    def _ask(self, _config, step):
        self._token = f"wf:{self._run.id}:{step.node}:{step.visit}"
        return ["next"]

    def _delay(self, config, step):
        self._expect(self._has_lasted(step, config["for"]), "the delay ended early")
        return ["next"]

    def _wait(self, config, step):
        if "condition" in config:
            return ["met"]
        payloads = {config["event"]: (step.output or {}).get("payload")}
        return self._received([config], all, config, step, payloads)

    def _events(self, config, step):
        payloads = {name.replace("_", "."): each for name, each in step.output["payloads"].items()}
        enough = all if config["wait_for"] == "all" else any
        return self._received(config["events"], enough, config, step, payloads)

    def _received(self, awaited, enough, config, step, payloads):
        """An event that was accepted before the timeout must be taken, however late it is seen."""
        oracle, sent, in_time = self._oracle, [], []
        limit = self._entered_at(step) + length(config["timeout"]) if "timeout" in config else inf
        for each in awaited:
            name, ways = each["event"], ("emit", "signal")
            token = (payloads.get(name) or {}).get("token")
            is_own = token == self._token or "where" not in each
            sent.append(is_own and any(oracle.may_count(way, name, token) for way in ways))
            in_time.append(min(oracle.accepted_at(way, name, self._token) for way in ways) < limit)
        may_time_out = (
            limit < inf and not enough(in_time) and self._has_lasted(step, config["timeout"])
        )
        if step.outcome == "received":
            self._expect(enough(sent), f"it received {payloads}, which nobody sent it")
        return ["received", *["timed_out"] * may_time_out]

    def _approval(self, config, step):
        asked = step.output["request_id"]
        return self._answers(config, step, asked, [("approved", any), ("rejected", all)])

    def _form(self, config, step):
        return self._answers(config, step, step.output["form_id"], [("submitted", any)])

    def _answers(self, config, step, asked, answers):
        oracle, users = self._oracle, ("ada", "bob")
        allowed = []
        for answer, enough in answers:
            if enough(oracle.accepted_at(answer, asked, user) < inf for user in users):
                return [answer]
            allowed += [answer] * enough(oracle.may_count(answer, asked, user) for user in users)
        # From the try that opened the round, which may have been put back and so left no trace.
        left_before = self._run.visits[step.number - 2].finished_at
        lasted = (step.finished_at - left_before).total_seconds()
        expired = "expires_in" in config and lasted >= length(config["expires_in"])
        return allowed + ["expired"] * expired or [answers[0][0] + " by nobody"]

    def _set_field(self, _config, _step):
        self._level = self._item
        return ["next"]

    def _transition(self, _config, _step):
        before, self._shipped = self._shipped, True
        return ["denied" if before else "transitioned"]

    def _webhook(self, _config, step):
        self._expect(step.output["delivery"] in self._outside.webhooks, "its webhook never left")
        return ["queued"]

    def _http(self, _config, step):
        key = f"wf:{self._run.id}:{step.node}:{step.visit}"
        self._expect(self._outside.requests[key], "no request had its key")
        return ["odd" if self._item % 2 else "even"]

    # Outputs

    def _output(self, node, step, outcome):
        """Of a visit that leaves by this outcome. What a race decides is checked by its rule."""
        kind, config, given = node["type"], node["config"], step.output or {}
        if step.status == "skipped":  # it keeps what it had given before it waited
            return {} if kind.startswith("sim.") else given
        if outcome == "error":
            return {"code": step.error.code if is_lost(step) else "broken", "message": ANY}
        if kind.startswith("sim."):
            earlier = [value for name, value in self._values.items() if name != step.node]
            value = value_of(self._item, (step.node, self._path.count(step.node)), earlier)
            token = {"token": self._token} if kind == "sim.ask" else {}
            return {"value": value, "attempt": step.attempt} | token
        if kind in ("trigger", "condition", "branch"):
            return {}
        if kind in _FANS:
            return given | self._results(config)
        wanted = {
            "loop": {"iteration": self._path.count(step.node)},
            "set_field": {"field": "subject.level", "value": self._item},
            "notify": {"recipients": 1},
            "stepwell.task": {"result": 2 * (self._item or 0)},
            "stepwell.http": {"status": 404 if outcome == "odd" else 200},
            "stepwell.form": {"data": {"kg": 1}} if outcome == "submitted" else {},
        }.get(kind, {})
        if kind == "start_workflow" and self._started:
            (child, *_), has_ended = self._started, outcome == "completed"
            wanted = {"instance": child.id} | ({"output": child.ending.output} if has_ended else {})
        return given | wanted

    def _results(self, config):
        """Each child's own output is checked in its turn."""
        ended = {each.input["item"]: each for each in self._started if each.status == "completed"}
        outputs = {item: each.ending.output for item, each in ended.items()}
        if "items" in config:
            return {"results": [outputs.get(item) for item in config["items"]]}
        items = {name: each["input"]["item"] for name, each in config["branches"].items()}
        return {"results": {name: outputs.get(item) for name, item in items.items()}}

    # Children

    def _children(self, node, step):
        """Each item is started at most once, and exactly once by a visit that completes."""
        config, whose = node["config"], (step.node, self._lap)
        found = self._oracle.children[self._run.id]
        self._started = [
            each for each in found if (each.input.get("tag"), each.input.get("lap")) == whose
        ]
        branches = [each["input"]["item"] for each in config.get("branches", {}).values()]
        wanted = [self._item] if node["type"] == "start_workflow" else config.get("items", branches)
        items = Counter(each.input["item"] for each in self._started)
        stopped = step.status != "completed" or (
            step.outcome == "failed" and "on_failure" not in config
        )
        fits = items <= Counter(wanted) if stopped else items == Counter(wanted)
        self._expect(fits, f"it started children for {sorted(items.elements())}, of {wanted}")

    def _start_workflow(self, config, _step):
        return (
            [each.status for each in self._started] or ["failed"] if config["wait"] else ["started"]
        )

    def _map(self, config, _step):
        enough = any if config.get("wait_for") == "first" else all
        return [
            "completed"
            if enough(each.status == "completed" for each in self._started)
            else "failed"
        ]

    _parallel = _map
