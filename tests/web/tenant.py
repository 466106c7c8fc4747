"""Makes one of anything that a route can name, for one owner."""

import json
from itertools import count

from stepwell.tasks import public_tasks
from tests.support.graphs import chain, graph, node, publish, template

ADA = [{"kind": "user", "id": "ada"}]
WAITING = chain(node("pay", "wait", {"event": "paid"}))


def _one(type, config, *outcomes):
    edges = [f"step {outcome} done" for outcome in outcomes]
    return graph([node("step", type, config)], ["start step", *edges])


ASKING = _one("approval", {"approvers": ADA}, "approved", "rejected", "expired")


class Tenant:
    def __init__(self, app, harness, owner, endpoint_url):
        self.app, self.wf, self.owner = app, app.for_owner(owner), owner
        self._harness, self._endpoint_url, self._numbers = harness, endpoint_url, count()
        app.subject("order", fields={"note": "string"})
        app.owner(fields={"plan": "string"})
        app.step("t.fail")(lambda ctx: ctx.fail("jammed", "It is jammed."))
        app.channel("pager")(lambda message: None)
        app.notification("hello", title="Hello")

    def _name(self):
        return f"{self.owner}-{next(self._numbers)}"

    def published(self, *then, graph=WAITING):
        key = publish(self.wf, self._name(), graph)
        for change in then:
            getattr(self.wf.definitions, change)(key)
        return key

    def drafted(self, *then):
        self.wf.definitions.save_draft(key := self.published(), chain())
        for change in then:
            getattr(self.wf.definitions, change)(key)
        return key

    def scheduled(self):
        return self.published(graph=chain(trigger={"trigger": "schedule", "cron": "0 9 * * *"}))

    def hooked(self):
        trigger = {"trigger": "webhook", "idempotency": {"from": "payload:id"}}
        return self.published(graph=chain(trigger=trigger))

    def flagged(self):
        return self.wf.definitions.import_(template(self._name(), ASKING)).key

    def shared(self):
        return publish(self.app, f"shared-{next(self._numbers)}", WAITING)

    def _run(self, graph):
        started = self.wf.start(self.published(graph=graph))
        self._harness.drain()
        return started.id

    def waiting(self):
        return self._run(WAITING)

    def failed(self):
        return self._run(chain(node("work", "t.fail")))

    def mapped(self):
        config = {"definition": self.published(graph=chain()), "items": ["a"]}
        return self._run(_one("stepwell.map", config, "completed", "failed"))

    def approval(self):
        return self.wf.approvals.of_instance(self._run(ASKING))[0]

    def form(self):
        config = {"assignees": ADA, "schema": {"type": "object"}}
        return self.wf.forms.of_instance(self._run(_one("stepwell.form", config, "submitted")))[0]

    def message(self):
        run = self._run(chain(node("tell", "notify", {"notification": "hello", "recipients": ADA})))
        return self.wf.notifications.deliveries(instance_id=run)[0].id

    def endpoint(self):
        return self.wf.endpoints.create(self._name(), self._endpoint_url, events=["x"]).name

    def delivery(self):
        run = self._run(_one("webhook", {"endpoint": self.endpoint(), "event": "x"}, "queued"))
        return self.wf.endpoints.deliveries(instance=run)[0].id

    def calendar(self):
        return self.wf.calendars.put(self._name(), hours={"mon": ["08:00-17:00"]}).name

    def subject(self):
        self.wf.subjects.put("order", name := self._name(), {})
        return ["order", name]

    def record(self):
        self.wf.owners.put(self.owner, {"plan": "gold"})
        return self.owner

    def refusal(self):
        """A start that came before its definition."""
        body = json.dumps([[], {"definition": (key := self._name()), "owner": self.owner}])
        public_tasks.receive(self.app.runtime, "stepwell.start", key, body)
        publish(self.wf, key, WAITING)
        return next(each.id for each in self.wf.refused.list() if key in each.message)
