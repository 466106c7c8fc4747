"""What people and other systems still hold: links, forms, tokens, secrets and calls."""

import json
from datetime import timedelta

from standardwebhooks import Webhook

from stepwell.tasks import names, replies
from tests.support.graphs import node

from .kind import Kind, inputs, ref, user, wait

try:
    from stepwell.tasks import public_tasks
except ImportError:  # this also runs on the last release, where the module has another name
    from stepwell.tasks import intake as public_tasks

DECIDED = "approved rejected expired"


class Approvals(Kind):
    def fill(self, shop):
        quorum = {"approvers": [{"kind": "role", "role": "finance"}], "rule": "quorum", "quorum": 2}
        stages = {"stages": [quorum, {"approvers": user("eve")}]}
        self.run = shop.start(
            shop.publish("spend", node("ask", "approval", stages, outcomes=DECIDED))
        )
        self.id = shop.harness.approve(self.run, user="ada", comment="In budget").id
        shop.wf.approvals.delegate(self.id, user="bob", to="dee")
        expiring = {"approvers": user("fay"), "expires_in": "P1D"}
        shop.publish("expiring", node("ask", "approval", expiring, outcomes=DECIDED))
        self.expiring = shop.start("expiring")

    def resume(self, shop):
        assert [each.id for each in shop.wf.approvals.pending(user="cy")] == [self.id]
        shop.harness.approve(self.run, user="dee")
        shop.harness.approve(self.run, user="eve")

    def check(self, shop):
        assert shop.outcomes(self.run, "ask") == ["approved"]
        assert shop.outcomes(self.expiring, "ask") == ["expired"]


class ApprovalLinks(Kind):
    def fill(self, shop):
        ask = node("ask", "approval", {"approvers": user("gus")}, outcomes=DECIDED)
        shop.wf.subjects.put("order", 2, {"total": "250.10"}, owner="acme")
        self.run = shop.start(
            shop.publish("linked", ask, subject_type="order"), subject=("order", 2)
        )
        self.link = shop.wf.notifications.inbox(user="gus")[0].data["link"]

    def resume(self, shop):
        assert "250.1" in shop.request("GET", self.link).text
        assert shop.request("POST", self.link, data={"decision": "reject"}).status_code == 200

    def check(self, shop):
        assert shop.outcomes(self.run, "ask") == ["rejected"]


class Escalations(Kind):
    """The first level has fired, and the second has not."""

    def fill(self, shop):
        shop.publish("reminder")
        remind = [{"type": "start_workflow", "definition": "reminder"}]
        levels = [{"after": "PT1S", "actions": remind}, {"after": "P1D", "actions": remind}]
        shop.publish("escalating", wait("never", timeout="P2D") | {"escalations": levels})
        self.run = shop.start("escalating")

    def check(self, shop):
        assert [each.level for each in shop.harness.assert_escalated(self.run)] == [1, 2]
        assert shop.wf.instances.count(definition="reminder") == 2


class Forms(Kind):
    def fill(self, shop):
        schema = {"properties": {"kg": {"type": "number"}, "zip": {"pattern": r"^\d{5}$"}}}
        ask = {"assignees": user("hal"), "schema": schema, "values": {"zip": "01234"}}
        form = node("ask", "stepwell.form", ask, outcomes="submitted")
        self.run = shop.start(
            shop.publish("parcel", form, output={"data": ref("steps.ask.output.data")})
        )

    def resume(self, shop):
        [form] = shop.wf.forms.pending(user="hal")
        shop.wf.forms.submit(form.id, user="hal", data=form.values | {"kg": 2.5})

    def check(self, shop):
        assert shop.output(self.run) == {"data": {"zip": "01234", "kg": 2.5}}


class NotificationDeliveries(Kind):
    def fill(self, shop):
        tell = node("tell", "notify", {"notification": "shipped", "recipients": user("ivy")})
        shop.start(shop.publish("notifying", tell))

    def check(self, shop):
        [delivery] = shop.wf.notifications.deliveries(user="ivy")
        assert (delivery.status, delivery.attempts) == ("delivered", 2)
        assert shop.texts == [("ivy", "For Ivy")]


class WebhookDeliveries(Kind):
    """The endpoint's secret is being rotated, so both must sign."""

    def fill(self, shop):
        endpoints = shop.wf.for_owner("acme").endpoints
        self.secrets = [endpoints.create("erp", shop.receiver_url).secret]
        self.secrets.append(endpoints.rotate("erp").secret)
        tell = {"endpoint": "erp", "event": "paid", "payload": {"total": ref("input.total")}}
        post = node("tell", "webhook", tell, outcomes="queued")
        shop.publish("posting", post, trigger=inputs(total="decimal"))
        self.run = shop.start("posting", owner="acme", input={"total": "5.25"})

    def check(self, shop):
        [delivery] = shop.wf.endpoints.deliveries(instance=self.run, owner="acme")
        assert [attempt.status for attempt in delivery.attempts] == [503, 204]
        [(headers, body)] = shop.posts
        for secret in self.secrets:
            assert Webhook(secret).verify(body, headers)["data"] == {"total": "5.25"}


class Hooks(Kind):
    def fill(self, shop):
        shop.publish("hooked", trigger={"trigger": "webhook", "idempotency": {"from": "payload:n"}})
        hook = shop.wf.hooks.get("hooked")
        self.path, self.secrets = hook.path, [hook.secret]
        self.first = shop.post_signed(hook.path, hook.secret, "d1", {"n": 1}).json()["instance"]
        self.secrets.append(shop.wf.hooks.rotate_secret("hooked").secret)

    def resume(self, shop):
        old, new = self.secrets
        repeated = shop.post_signed(self.path, new, "d1", {"n": 1}).json()
        assert repeated == {"instance": self.first, "created": False}
        assert shop.post_signed(self.path, old, "d2", {"n": 2}).json()["created"]

    def check(self, shop):
        assert shop.wf.instances.count(definition="hooked", status="completed") == 2
        assert shop.wf.hooks.get("hooked").secret == self.secrets[1]


class TaskCalls(Kind):
    """The task has been sent, and its reply is still to come."""

    def fill(self, shop):
        call = {"task": "shop.quote", "args": [3], "kwargs": {"answers": ref("input.answers")}}
        shop.publish(
            "quoting",
            node("quote", "stepwell.task", call),
            trigger=inputs(answers="boolean"),
            output={"total": ref("steps.quote.output.result")},
        )
        self.run = shop.start("quoting", input={"answers": False})
        self.link = replies.signature(names.REPLY, f"wf:{self.run}:quote:1:1")

    def resume(self, shop):
        replies.receive(shop.wf.runtime, "reply", json.dumps([[21], self.link["kwargs"], None]))

    def check(self, shop):
        assert (shop.outcomes(self.run, "quote"), shop.output(self.run)) == (
            ["next"],
            {"total": 21},
        )


class RefusedMessages(Kind):
    def fill(self, shop):
        public_tasks.receive(shop.wf.runtime, names.START, "early", '[["not-yet"], {}, null]')

    def resume(self, shop):
        shop.publish("not-yet")
        [refused] = shop.wf.refused.list()
        shop.wf.refused.resend(refused.id)

    def check(self, shop):
        assert shop.wf.instances.count(definition="not-yet", status="completed") == 1


class TokensAndSessions(Kind):
    def fill(self, shop):
        tokens = shop.wf.tokens
        self.token = tokens.create("ada", "author", "acme", expires_in=timedelta(days=90)).secret
        revoked = tokens.create("bob", "operator", None)
        tokens.revoke(revoked.id)
        self.revoked = revoked.secret
        self.link, used = (
            tokens.link(u, "approver", "acme").partition("=")[2] for u in ("cy", "dee")
        )
        self.cookie = self.sign_in(shop, used)
        self.posted = self.post(shop)

    def sign_in(self, shop, secret):
        answer = shop.request("POST", "/sign-in", json={"token": secret})
        return answer.headers["set-cookie"].partition(";")[0]

    def post(self, shop):
        headers = {"Authorization": f"Bearer {self.token}", "Idempotency-Key": "once"}
        answer = shop.request("POST", "/api/definitions", json={"key": "posted"}, headers=headers)
        return [answer.status_code, answer.json()["key"]]

    def resume(self, shop):
        def caller(**headers):
            return shop.request("GET", "/api/me", headers=headers).json().get("user")

        assert caller(Authorization=f"Bearer {self.token}") == "ada"
        assert caller(Authorization=f"Bearer {self.revoked}") is None
        assert caller(Cookie=self.cookie) == "dee"
        assert caller(Cookie=self.sign_in(shop, self.link)) == "cy"
        assert self.post(shop) == self.posted

    def check(self, shop):
        assert shop.wf.for_owner("acme").definitions.get("posted").status == "draft"
