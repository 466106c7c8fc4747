"""The application's side: it starts instances, sends their events and decides their approvals.

It does only what the manual asks of a producer. A call that raised is repeated with its key. A
message that the broker took is never repeated, unless a fault has since made the broker lose what
it held. So one that stepwell drops shows as a lost start or a stuck instance.
"""

import random
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from stepwell import StepwellError
from stepwell.workflows.engine.outages import persist
from stepwell.workflows.store.tables import instances
from tests.fleet.waiting import PATIENCE
from tests.proof.checker import Start

from . import flows

WAVE = 1.5  # seconds over which a wave's starts are spread
_BY_MESSAGE = 0.1
_MOST_AT_ONCE = 16

i = instances.c


@dataclass
class _Order:
    definition: str
    n: int
    key: str
    start_by_message: bool
    emit_by_message: bool
    at: float  # not before


@dataclass
class _Message:
    task: str
    order: _Order
    sent_at: float = float("inf")


class Load:
    def __init__(self, site, seed):
        self._site, self._wf = site, site.wf
        self._random = random.Random(seed)
        self.starts = []  # those that were accepted
        self.cancelled = set()  # the ids of instances
        self.messages = self.resent = 0
        self._ordered = 0
        self._orders, self._outgoing, self._unemitted = [], deque(), deque()
        self._unseen = {}  # messages of which the database shows nothing yet
        self._lost_until = 0
        self._failure = None
        self._stopping = threading.Event()
        duties = (self._start_those_due, self._send, self._follow_up)
        self._threads = [threading.Thread(target=self._repeat, args=[each]) for each in duties]
        for thread in self._threads:
            thread.daemon = True
            thread.start()

    def close(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join(5)

    def wave(self, size):
        now, chance = time.monotonic(), self._random.random
        for place in range(size):
            (definition,) = self._random.choices(list(flows.SHARES), flows.SHARES.values())
            by_message = (chance() < _BY_MESSAGE, chance() < 0.5)
            self._ordered += 1
            key, at = f"order-{self._ordered}", now + WAVE * place / size
            self._orders.append(_Order(definition, self._ordered, key, *by_message, at))

    def probe(self, definition):
        """Start one more instance, now."""
        return self.probes([definition])[0]

    def probes(self, definitions):
        numbers = range(self._ordered + 1, self._ordered + 1 + len(definitions))
        self._ordered = numbers[-1]
        named = zip(definitions, numbers, strict=True)
        return self._start([_Order(each, n, f"probe-{n}", False, False, 0) for each, n in named])

    def may_have_lost_messages(self):
        """Those sent so far are repeated if they have not arrived."""
        self._lost_until = time.monotonic()

    @property
    def is_waiting_to_start(self):
        if self._failure:
            raise self._failure
        return bool(self._orders or self._outgoing)

    @property
    def is_done(self):
        return not (self.is_waiting_to_start or self._unseen or self._unemitted)

    def _repeat(self, duty):
        try:
            while not self._stopping.wait(duty() or 0):
                pass
        except Exception as error:
            self._failure = error

    def _start(self, orders):
        if len(orders) == 1:
            started = [_patiently(self._wf.start, **_start(orders[0]))]
        else:
            started = _patiently(self._wf.start_many, list(map(_start, orders)))
        for order, each in zip(orders, started, strict=True):
            self.starts.append(Start(order.definition, order.key, each.id))
            self._has_started(order)
        return [each.id for each in started]

    def _start_those_due(self):
        now = time.monotonic()
        due = [order for order in self._orders[:_MOST_AT_ONCE] if order.at <= now]
        for order in due:
            if order.start_by_message:
                self.starts.append(Start(order.definition, order.key))
                self._post("start", order)
        if calls := [order for order in due if not order.start_by_message]:
            self._start(calls)
        del self._orders[: len(due)]
        return None if len(due) == _MOST_AT_ONCE else 0.04

    def _has_started(self, order):
        if order.definition == "event":
            self._unemitted.append(order)

    def _post(self, task, order):
        self.messages += 1
        self._unseen[task, order.key] = message = _Message(task, order)
        self._outgoing.append(message)

    def _send(self):
        if not self._outgoing:
            return 0.01
        message = self._outgoing[0]
        order, began = message.order, time.monotonic()
        arguments = _start(order) if message.task == "start" else _event(order)
        try:
            self._wf.celery.send_task(
                f"stepwell.{message.task}", kwargs=arguments, queue="stepwell", retry=False
            )
        except Exception:  # each transport has its own
            return 0.1
        message.sent_at = began
        self._outgoing.popleft()
        return None

    def _follow_up(self):
        self._look_for_messages()
        while self._unemitted:
            if (order := self._unemitted[0]).emit_by_message:
                self._post("emit", order)
            else:
                _patiently(self._wf.emit, **_event(order))
            self._unemitted.popleft()
        self._approve()
        return 0.2

    def _look_for_messages(self):
        unseen = list(self._unseen.values())
        keys = [message.order.key for message in unseen]
        nodes = dict(self._site.read(select(i.key, i.node).where(i.key.in_(keys)))) if keys else {}
        for message in unseen:
            node = nodes.get(message.order.key)
            if node in ("pay", "done") if message.task == "emit" else node:
                if message.task == "start":
                    self._has_started(message.order)
                del self._unseen[message.task, message.order.key]
            elif message.sent_at <= self._lost_until:
                message.sent_at = float("inf")
                self.resent += 1
                self._outgoing.append(message)

    def _approve(self):
        approvals = self._wf.approvals
        for approval in _patiently(approvals.pending, user="ada"):
            ((given,),) = self._site.read(select(i.input).where(i.id == approval.instance_id))
            decision = "approve" if flows.is_approved(given["n"]) else "reject"
            with suppress(_Repeated):
                _patiently(approvals.decide, approval.id, user="ada", decision=decision)


class _Repeated(Exception):
    """The first try of a decision had committed."""


def _start(order):
    return {"definition": order.definition, "input": {"n": order.n}, "key": order.key}


def _event(order):
    return {"event": "chaos.go", "payload": {"n": order.n}, "key": order.key}


def _patiently(call, *args, **kwargs):
    def attempt(repeated):
        try:
            return call(*args, **kwargs)
        except StepwellError as error:
            if repeated and error.code in ("already_decided", "approval_closed"):
                raise _Repeated from error
            raise

    return persist(attempt, 3 * PATIENCE)
