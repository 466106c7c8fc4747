"""Callers, people and operators, and the record of what they did and saw."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from celery.exceptions import Reject
from sqlalchemy import exc
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.tasks import public_tasks
from stepwell.workflows.db.connect import DatabaseUnavailable
from tests.proof.simulation import flows
from tests.proof.simulation.scheduler import Process
from tests.support.graphs import template

OWNERS = ["acme", "zenith"]
# What a race may rightly answer. Any other refusal is a violation.
_TOO_LATE = (
    *("instance_ended", "instance_not_cancellable", "instance_not_retryable", "instance_busy"),
    *("step_not_skippable", "definition_paused", "owner_paused", "instance_would_strand"),
    *("approval_closed", "form_closed", "already_decided", "already_submitted"),
    *("approval_expired", "form_expired"),
)


@dataclass
class Request:
    """One call, which its caller repeats until there is an answer."""

    due_at: float  # when its first try was to begin
    accepted_at: float = inf
    result: Any = None
    may_count: bool = False  # it was accepted, or a try went unanswered


class Outside:
    def __init__(self, wf, scheduler, fleet, graphs, rng):
        self.scheduler, self.fleet = scheduler, fleet
        self._wf, self.graphs, self._rng = wf, graphs, rng
        self._meddling = rng.choice([0, 0.05, 0.2])
        self.unfinished = self.called_at = 0
        self.counts = Counter()  # of accepted requests
        self.made = defaultdict(list)  # the requests, by kind and what they are about
        self.starts = {}  # each key's item
        self.calls, self.requests, self.news = [], Counter(), defaultdict(set)
        self.webhooks, self.undone, self.mended, self.endings = set(), set(), set(), set()

    def begin(self):
        rng, wf = self._rng, self._wf
        shared = "one_per_subject" in self.graphs["root"]["settings"]
        at_once = rng.random() < 0.5
        owners = rng.choice([[None], OWNERS[:1] if shared else OWNERS])
        for number in range(rng.choice([1, 1, 2, 2, 3, 5])):
            key, subject = f"k{number}", ("order", "0" if shared else str(number))
            self.starts[key] = item = rng.choice(flows.ITEMS)
            wf.subjects.put(
                *subject, {"level": 0, "ready": False, "state": "new"}, rng.choice(owners)
            )
            given = {"definition": "root", "subject": subject, "input": {"item": item}, "key": key}
            for _ in range(rng.choice([1, 1, 2])):
                self._send("start", (key,), given, 0 if at_once else self._soon())
        if rng.random() < 0.15:
            resume = partial(self._request, "resume", (), partial(wf.definitions.resume, "root"), 2)
            self._request("pause", (), partial(wf.definitions.pause, "root"), self._soon(), resume)
        if owners[0] and rng.random() < 0.3:
            self._request("look", (), partial(self._pause_owner, owners[0]), 0.1)
        if rng.random() < 0.15:
            version = template("root", flows.with_longer_waits(self.graphs["root"]), "order")
            sync = partial(wf.definitions.sync, version, publish=True)
            self._request("publish", (), sync, 1, self._move_all)

    # What the application tells

    def called(self, call):
        self.calls.append(call)
        self.called_at = self.scheduler.now
        if self._rng.random() < self._meddling:
            self._meddle(call.instance_id)

    def asked(self, ctx):
        token, config = ctx.idempotency_key, ctx.config
        subject = ("order", ctx.subject_id)
        if config["by"] == "change":
            put = partial(self._wf.subjects.put, *subject, {"ready": True})
            self._request("change", (token,), put, self._soon())
            return token
        for event in config["events"]:
            if not (config["may_ignore"] and self._rng.random() < 0.3):
                to = (
                    {"subject": subject}
                    if config["by"] == "emit"
                    else {"instance_id": ctx.instance_id}
                )
                given = to | {"event": event, "payload": {"token": token}, "key": token}
                self._send(config["by"], (event, token), given, self._soon())
        self.scheduler.sleep(self._rng.choice([0, 0.002, 0.004, 0.05]))
        return token

    def notified(self, message):
        self.news[message.instance_id, message.name, message.recipient.id].add(
            message.idempotency_key
        )
        kind, _, news = message.name.partition(".")
        if news == "requested":
            answer = partial(self._answer, kind, message.instance_id, message.recipient.id)
            self._request("look", (), answer, self._soon())

    def heard(self, event):
        self.endings.add((event.instance_id, event.name))
        if (
            event.name == "instance.failed"
            and event.code == "broken"
            and event.definition == "root"
        ):
            instances, id = self._wf.instances, event.instance_id
            if (draw := self._rng.random()) < 0.4:
                self.mended.add(id)
                self._request("retry", (id,), partial(instances.retry, id), self._soon())
            elif draw < 0.7:
                self._skip(id, event.node)

    # What people do

    def _answer(self, kind, instance_id, user):
        """Both who are asked give the same answer, and so race."""
        api = self._wf.approvals if kind == "approval" else self._wf.forms
        for asked in api.pending(user=user):
            if asked.instance_id != instance_id:
                continue
            if kind == "form":
                answer, call = "submitted", partial(api.submit, data={"kg": 1})
            elif int(asked.id) % 3:
                answer, call = "approved", partial(api.decide, decision="approve")
            else:
                answer, call = "rejected", partial(api.decide, decision="reject")
            self._request(
                answer, (asked.id, user), partial(call, asked.id, user=user), self._soon()
            )

    def _meddle(self, id):
        instances, action = self._wf.instances, self._rng.choice(["cancel", "pause", "skip"])
        if action == "cancel":
            self._request("cancel", (id,), partial(instances.cancel, id, "by hand"), self._soon())
        elif action == "pause":
            resume = partial(self._resume, id)
            self._request("pause", (id,), partial(instances.pause, id), self._soon(), resume)
        else:
            self._request("look", (), partial(self._skip_a_wait, id), self._soon())

    def _pause_owner(self, owner):
        """Once all starts are in, as a paused owner's are refused."""
        if any(each.accepted_at == inf for key in self.starts for each in self.made["start", key]):
            self._request("look", (), partial(self._pause_owner, owner), 0.5)
            return
        owners = self._wf.owners
        resume = partial(self._request, "resume", (), partial(owners.resume, owner), 2)
        self._request("pause", (), partial(owners.pause, owner), self._soon(), resume)

    def _resume(self, id):
        self._request("resume", (id,), partial(self._wf.instances.resume, id), self._soon())

    def _skip_a_wait(self, id):
        instance = self._wf.instances.get(id)
        if (
            instance.status == "waiting"
            and instance.definition == "root"
            and instance.node != "start"
        ):
            self._skip(id, instance.node)

    def _skip(self, id, node):
        """A step that asks is never skipped, as its wait would then never end."""
        outcome = next(
            each["outcome"] for each in self.graphs["root"]["edges"] if each["from"] == node
        )
        skip = partial(self._wf.instances.skip, id, outcome, node=node)
        self._request("skip", (id, node), skip, self._soon())

    def _move_all(self):
        def look():
            for each in self._wf.instances.list(definition="root"):
                move = partial(self._wf.instances.move, each.id)
                self._request("move", (each.id,), move, self._soon())

        self._request("look", (), look, 0)

    # Making a request

    def _soon(self):
        return self._rng.random() * self._rng.choice([0, 0.003, 0.03, 0.5, 3])

    def _send(self, kind, about, given, after):
        """By each of the ways in which a start, an event or a signal can come."""
        wf, way = self._wf, self._rng.choice(["call", "session", "connection", "message"])
        call, engine = partial(getattr(wf, kind), **given), wf.runtime.database.engine(own=False)

        def in_transaction():
            with Session(engine) if way == "session" else engine.connect() as transaction:
                result = call(session=transaction)
                transaction.commit()
            return result

        def as_message():
            body = json.dumps([[], given])
            return public_tasks.receive(wf.runtime, f"stepwell.{kind}", "task", body)

        ways = {"call": call, "message": as_message}
        self._request(kind, about, ways.get(way, in_transaction), after)

    def _request(self, kind, about, call, after, then=None):
        self.made[kind, *about].append(request := Request(self.scheduler.now + after))
        self.unfinished += 1

        def again(after):
            self.scheduler.spawn(Process(kind, partial(again, 0.5)), attempt, after)

        def attempt():
            earlier, request.may_count = request.may_count, True
            try:
                request.result = call()
            except (DatabaseUnavailable, exc.OperationalError, Reject):
                again(0.5)
                return
            except StepwellError as refusal:
                request.may_count = earlier
                if refusal.code not in _TOO_LATE:
                    raise
            else:
                request.accepted_at = self.scheduler.now
                self.counts[kind] += kind != "look"
            if then:
                then()
            self.unfinished -= 1

        again(after)
