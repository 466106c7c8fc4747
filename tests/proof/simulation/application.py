"""The application that the graphs run in. Its services are fakes, and it tells `outside` all."""

import json
from contextlib import contextmanager
from email.message import Message
from functools import partial
from unittest.mock import patch

from sqlalchemy import Column, Float, Integer, MetaData, Table, Text, insert

from stepwell import Field, Workflows
from stepwell.tasks import replies
from stepwell.workflows.features.http_calls import calling
from stepwell.workflows.features.webhooks_out.sending import Diversion
from stepwell.workflows.features.webhooks_out.transport import Reply
from tests.proof.checker import Call
from tests.proof.simulation.faults import ATTEMPTS, LEASE
from tests.proof.simulation.flows import value_of

TIMEOUT = 14  # seconds for an attempt
_PAYING = ("sim.pay", "sim.async", "sim.limited", "sim.apart")
HANDLERS = {
    **{each: ["paid"] for each in _PAYING},
    **{each: [] for each in ("sim.quick", "sim.fail", "sim.ask")},
    "sim.hold": ["held", "freed"],
}

effects = Table(
    "sim_effects",
    MetaData(),
    Column("instance_id", Text),
    Column("node", Text),
    Column("visit", Integer),
    Column("name", Text),
    Column("at", Float),
)
_INSERT = insert(effects)


class Application:
    def __init__(self, database_url):
        self.outside = None  # of the present seed
        self.wf = wf = Workflows(
            database_url=database_url,
            broker_url="memory://",
            secret_key="the key of the simulation, and of nothing else",
            lease=LEASE,
            step_timeout=TIMEOUT,
            max_attempts=ATTEMPTS,
            backoff=[1],
            max_connections=40,
        )
        fields = {
            "level": Field("integer", writable=True),
            "ready": "boolean",
            "state": Field("enum", options=["new", "shipped"]),
        }
        wf.subject("order", fields=fields)
        wf.lifecycle("order", field="state", transitions={"ship": ("new", "shipped")})
        wf.form("sim_form", {"type": "object", "properties": {"kg": {"type": "integer"}}})
        wf.notification("sim.news", title="News")
        wf.channel("post")(lambda message: self.outside.notified(message))
        wf.allow_task("sim.double")
        wf.runtime.feature(Diversion).divert = lambda id, _url: self.outside.webhooks.add(id)
        for name in ("instance.completed", "instance.failed", "instance.cancelled"):
            wf.on(name)(lambda event: self.outside.heard(event))
        self._add_steps()

    @contextmanager
    def faking_services(self):
        celery = self.wf.celery
        with (
            patch.object(calling, "send", self._answer_http),
            patch.object(celery, "send_task", self._send_task),
            patch.object(celery.control, "revoke", lambda task_id: None),
        ):
            yield

    def _add_steps(self):
        wf, app = self.wf, self

        def pay(ctx):
            output = self._begin(ctx)
            return output | {"value": self._once(ctx, "paid", output["value"])}

        async def pay_in_a_lane(ctx):
            return pay(ctx)

        def fail(ctx):
            output = self._begin(ctx)
            return (
                output if ctx.instance_id in self.outside.mended else ctx.fail("broken", "so far")
            )

        def ask(ctx):
            return self._begin(ctx) | {"token": self.outside.asked(ctx)}

        class Hold:
            def handle(self, ctx):
                app._begin(ctx)
                app._once(ctx, "held")
                return ctx.wait(timeout=2)

            def resume(self, ctx):
                output = app._begin(ctx, resumes=True)
                app._once(ctx, "freed")
                return output

            def cancel(self, ctx):
                app.outside.undone.add((ctx.instance_id, ctx.node, ctx.visit))

        wf.step("sim.pay")(pay)
        wf.step("sim.async")(pay_in_a_lane)
        wf.step("sim.limited", concurrency=1, rate=2)(pay)
        wf.step("sim.apart", queue="apart", priority=1)(pay)
        wf.step("sim.quick")(lambda ctx: self._begin(ctx))
        wf.step("sim.fail")(fail)
        wf.step("sim.ask")(ask)
        wf.step("sim.hold")(Hold)

    def _begin(self, ctx, resumes=False):
        """Gives the output, whose value depends on the input and on every earlier step's."""
        self.outside.called(Call(ctx.instance_id, ctx.node, ctx.visit, ctx.attempt, resumes))
        trouble = ctx.config.get("trouble")
        if trouble == "dawdles":
            self.outside.scheduler.sleep(0.3)
        elif trouble == "overruns" and ctx.attempt == 1:
            self.outside.scheduler.sleep(TIMEOUT + 3)
        elif trouble == "raises" and ctx.attempt == 1:
            raise ValueError("as planned")
        nodes = ctx.scope.graph.nodes.values()
        others = [each.id for each in nodes if each.type in HANDLERS and each.id != ctx.node]
        earlier = [(ctx.output(each) or {}).get("value") for each in others]
        value = value_of(ctx.input.get("item"), (ctx.node, ctx.visit), earlier)
        return {"value": value, "attempt": ctx.attempt}

    def _once(self, ctx, name, result=None):
        row = {"instance_id": ctx.instance_id, "node": ctx.node, "visit": ctx.visit, "name": name}

        def write(session):
            session.execute(_INSERT, row | {"at": self.outside.scheduler.now})
            return result

        return ctx.once(name, write)

    def _answer_http(self, request, *_, **__):
        self.outside.scheduler.sleep(0.01)
        key, requests = request.headers["Idempotency-Key"], self.outside.requests
        requests[key] += 1
        if json.loads(request.body)["item"] % 2:
            return Reply(404, Message(), b"")
        return Reply(503 if requests[key] == 1 else 200, Message(), b"")

    def _send_task(self, _name, args, _kwargs, task_id, **_):
        body = json.dumps([[2 * args[0]], {"call": task_id}])
        reply = partial(replies.receive, self.wf.runtime, task_id, body)
        self.outside.fleet.publish(reply, durable=True)
