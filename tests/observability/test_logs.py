import logging
from datetime import timedelta

import pytest
from celery import current_task
from pydantic import BaseModel

from tests.support.graphs import chain, graph, node, publish

from .support import MARKER, with_inputs

log = logging.getLogger("shop.billing")
FIELDS = ("instance", "node", "visit", "attempt", "definition", "owner")


def places(caplog, message):
    return [
        tuple(getattr(record, name) for name in FIELDS)
        for record in caplog.records
        if message in record.getMessage()
    ]


def test_handlers_hooks_and_listeners_log_with_their_visit(wf, harness, caplog):
    @wf.step("t.async")
    async def charge(ctx):
        log.warning("charging")

    @wf.step("t.ask")
    class Ask:
        def handle(self, ctx):
            return ctx.wait(event="answer")

        def cancel(self, ctx):
            log.warning("withdrawing")

    wf.on("instance.cancelled")(lambda event: log.warning("heard"))
    wf.on("instance.started")(lambda event: log.warning("begun"))
    nodes = [node("twice", "loop", {"max": 2}), node("a", "t.async"), node("ask", "t.ask")]
    edges = ["start twice", "twice continue a", "a twice", "twice exhausted ask", "ask done"]
    run = wf.start(publish(wf, "flow", graph(nodes, edges)), owner="acme").id
    harness.drain()
    wf.instances.cancel(run)
    harness.drain()

    assert places(caplog, "charging") == [(run, "a", n, 1, "flow", "acme") for n in (1, 2)]
    assert places(caplog, "begun") == [(run, "start", 1, 1, "flow", "acme")]
    assert places(caplog, "withdrawing") == [(run, "ask", 1, 1, "flow", "acme")]
    assert places(caplog, "heard") == [(run, "ask", 1, 1, "flow", "acme")]


def test_an_escalation_has_its_place_in_logs_and_a_span(wf, harness, caplog, spans):
    def refuse(attempt, ability, ctx):
        if ability == "start_workflow":
            raise RuntimeError(f"no entry for {ctx.input['password']}")

    publish(wf, "other", chain())
    wf.runtime.guards.append(refuse)
    level = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "other"}]}
    ask = node("ask", "wait", {"event": "answer"}, escalations=[level])
    publish(wf, "flow", chain(ask, trigger=with_inputs(password="string")))
    run = wf.start("flow", input={"password": MARKER}).id
    harness.travel(timedelta(hours=1))

    assert places(caplog, "no entry for [redacted]") == [(run, "ask", 1, 1, "flow", None)]
    (escalation,) = (each for each in spans() if each.name == "escalate flow/ask")
    assert escalation.status.description == "RuntimeError: no entry for [redacted]"


def test_extra_wins_and_other_records_are_untouched(wf, harness, caplog):
    wf.step("t.log")(lambda ctx: log.warning("inside %d", 1, extra={"node": "db-3"}))
    run = wf.start(publish(wf, "flow", chain(node("a", "t.log")))).id
    harness.drain()
    log.warning("outside password=%s", "mine")

    inside, outside = caplog.records
    assert (inside.instance, inside.node, inside.args) == (run, "db-3", (1,))
    assert outside.getMessage() == "outside password=mine"
    assert not vars(outside).keys() & set(FIELDS)


def test_no_secret_reaches_logs_events_spans_or_failures(wf, harness, caplog, spans):
    caplog.set_level(logging.INFO)
    heard, given = [], []
    wf.step("t.login")(lambda ctx: {"session_token": f"output-{MARKER}", "plain": f"ref-{MARKER}"})

    @wf.step("t.leak")
    def leak(ctx):
        secrets = [
            ctx.input["password"],
            *ctx.config.values(),
            ctx.output("login")["session_token"],
        ]
        given.append(secrets)
        log.warning("using %s", secrets, extra={"request": {"cookie": f"extra-{MARKER}"}})
        log.warning({"event": "call", "api_key": f"dict-{MARKER}"})
        log.warning("two %s %s", secrets)
        try:
            raise OSError(f"postgresql://app:url-{MARKER}@db/shop")
        except OSError as error:
            raise ValueError(f"rejected {secrets}") from error

    @wf.on("instance.failed")
    def tell(event):
        heard.append(event)
        raise ValueError(wf.instances.get(event.instance_id).input["password"])

    wf.on("step.failed")(heard.append)
    config = {"api_key": f"config-{MARKER}", "secret": {"ref": "steps.login.output.plain"}}
    nodes = node("login", "t.login"), node("a", "t.leak", config)
    publish(wf, "flow", chain(*nodes, trigger=with_inputs(password="string")))
    run = wf.start("flow", input={"password": f"in'put\n{MARKER}"}).id
    harness.travel(timedelta(seconds=60))

    instance = wf.instances.get(run)
    assert instance.failure.message.count("[redacted]") == 4
    assert [[MARKER in each for each in secrets] for secrets in given] == [[True] * 4] * 2
    assert len(heard) == 3
    assert "postgresql://app:[redacted]@db/shop" in caplog.text
    shown = [caplog.text, heard, wf.outbox.failing(), [each.to_json() for each in spans()]]
    assert MARKER not in repr([*shown, [vars(record) for record in caplog.records]])


def test_a_cancels_reason_is_redacted_in_its_event(wf, harness):
    heard = []
    wf.on("instance.cancelled")(heard.append)
    publish(wf, "flow", chain(trigger=with_inputs(password="string")))
    wf.instances.cancel(wf.start("flow", input={"password": MARKER}).id, f"{MARKER} was exposed")
    harness.drain()
    assert [event.reason for event in heard] == ["[redacted] was exposed"]


def test_an_exception_without_a_secret_reaches_logs_and_its_failure_whole(wf, harness, caplog):
    message = "invalid_token: the token has expired"

    def call(token):
        raise PermissionError(message)

    wf.step("t.call")(lambda ctx: call(token=ctx.instance_id))
    run = wf.start(publish(wf, "flow", chain(node("a", "t.call")))).id
    harness.travel(timedelta(seconds=60))

    assert wf.instances.get(run).failure.message == f"PermissionError: {message}"
    assert {record.exc_info[0] for record in caplog.records if record.exc_info} == {PermissionError}
    assert "call(token=ctx.instance_id)" in caplog.text


def test_a_moved_visit_keeps_its_task_id_and_logs_its_new_node(wf, harness, caplog):
    @wf.step("t.charge")
    def charge(ctx):
        log.warning("charging %s", current_task.request.id)
        return None if ctx.config else ctx.fail("misconfigured", "no")

    run = wf.start(publish(wf, "flow", chain(node("pay", "t.charge")))).id
    harness.drain()
    publish(wf, "flow", chain(node("charge", "t.charge", {"fixed": True})))
    wf.instances.move(run, mapping={"pay": "charge"})
    wf.instances.retry(run)
    harness.drain()

    assert [place[1] for place in places(caplog, f"charging wf:{run}:pay:1")] == ["pay", "charge"]


class Login(BaseModel):
    password: str
    user: str


@pytest.mark.parametrize(
    "handler",
    [
        lambda ctx: {}["refused " + ctx.subject["api_key"]],
        lambda ctx: {}[ctx.input["password"].encode()],
        lambda ctx: Login(**ctx.input),
        lambda ctx: ctx.complete(ctx.subject["api_key"]),
    ],
    ids=["subject", "bytes", "pydantic", "outcome"],
)
def test_a_secret_stays_hidden_by_whichever_way_a_handler_repeats_it(
    wf, harness, caplog, spans, handler
):
    caplog.set_level(logging.INFO)
    wf.subject("account", fields={"api_key": "string"})
    wf.subjects.put("account", 1, {"api_key": f"key-{MARKER}"})
    wf.step("t.leak", retry={"max_attempts": 1})(handler)
    publish(wf, "flow", chain(node("a", "t.leak")), "account")
    run = wf.start("flow", ("account", 1), {"password": "é'\"" + "y" * 80 + MARKER[-12:]}).id
    harness.drain()
    failure = wf.instances.get(run).failure
    seen = caplog.text + failure.message + "".join(span.to_json() for span in spans())
    assert ("[redacted]" in failure.message, MARKER[-12:] in seen) == (True, False)
