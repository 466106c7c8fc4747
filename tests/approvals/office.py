"""A staff list that tests change, and short ways to open and answer approvals."""

from contextlib import contextmanager
from itertools import count

import pytest

from stepwell import StepwellError, User
from tests.support.graphs import graph, node, publish

OUTCOMES = ("approved", "rejected", "expired", "cancelled")


def people(names):
    """Parties from "ada @finance", where @ marks a role."""
    return [
        {"kind": "role", "role": name[1:]} if name[0] == "@" else {"kind": "user", "id": name}
        for name in names.split()
    ]


def stage(names, **more):
    return {"approvers": people(names), **more}


def reassign(after, names):
    return {"after": after, "actions": [{"type": "reassign", "to": people(names)}]}


def asking(config, escalations=(), outcomes=OUTCOMES, **options):
    ask = node("ask", "approval", config, escalations=list(escalations))
    return graph([ask], ["start ask", *(f"ask {each} done" for each in outcomes)], **options)


@contextmanager
def refused(code):
    with pytest.raises(StepwellError) as caught:
        yield caught
    assert caught.value.code == code, caught.value


class Office:
    def __init__(self, wf, harness):
        self.wf, self.harness = wf, harness
        self.left, self.roles, self.weights = set(), {}, {}
        self._keys = count()
        wf.users(lambda user, owner: User(name=user.title(), active=user not in self.left))
        wf.roles(lambda role, owner: self.roles.get((role, owner), self.roles.get(role)))
        wf.approval_weight(lambda user, owner: self.weights.get(user))

    def start(self, config, *escalations, outcomes=OUTCOMES, **start):
        key = publish(self.wf, f"flow-{next(self._keys)}", asking(config, escalations, outcomes))
        started = self.wf.start(key, **start)
        self.harness.drain()
        return started.id

    def open(self, config, *escalations, **start):
        (approval,) = self.wf.approvals.of_instance(self.start(config, *escalations, **start))
        return approval

    def say(self, approval, votes):
        """Votes as in "+ada -bob". Gives the status after each."""
        statuses = []
        for vote in votes.split():
            decision = "approve" if vote[0] == "+" else "reject"
            after = self.wf.approvals.decide(approval.id, user=vote[1:], decision=decision)
            statuses.append(after.status)
        self.harness.drain()
        return " ".join(statuses)

    def step(self, approval):
        steps = self.wf.instances.get(approval.instance_id).steps
        (step,) = [each for each in steps if each.node == "ask"]
        return step

    def pending(self, user):
        return [each.id for each in self.wf.approvals.pending(user=user)]

    def history(self, approval):
        return [(each.user, each.action) for each in self.wf.approvals.get(approval.id).history]

    def told(self, user):
        return self.wf.notifications.inbox(user=user)
