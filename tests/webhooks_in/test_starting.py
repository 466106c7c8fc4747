"""Deliveries at a definition's address."""

import asyncio
import json
from datetime import timedelta
from functools import partial

import pytest
from fastapi import FastAPI

from stepwell import Workflows
from tests.engine.steering import Gate, at_once, rows, step
from tests.support.graphs import chain, node, publish
from tests.support.servers import Postgres

from .senders import SQLITE_ONLY, Web, hooked, refusal, repeat_of, standard, stored

HEADER = "header:X-Delivery-Id"


@pytest.mark.parametrize("source", ["header:Webhook-Id", HEADER])
def test_a_delivery_sent_twice_at_once_and_again_later_starts_one_instance(
    wf, web, harness, source
):
    hook = hooked(wf, source=source)

    def send(id):
        return web.deliver(hook, id, b'{"n": 1}', **{"x-delivery-id": id})

    replies = at_once(*[partial(send, "d1")] * 4)
    harness.travel(timedelta(hours=1))
    replies.append(send("d1"))
    other = send("d2")
    harness.drain()

    assert [reply.status_code for reply in [*replies, other]] == [202] * 6
    assert sorted(reply.json()["created"] for reply in replies) == [False] * 4 + [True]
    assert {reply.json()["instance"] for reply in replies} == {wf.instances.list(key="d1")[0].id}
    assert other.json()["created"]
    assert wf.instances.count() == wf.instances.count(status="completed") == 2


def test_copies_of_one_delivery_with_changed_headers_start_one_instance(wf, web):
    hook = hooked(wf, source=HEADER)
    captured = standard(hook.secret, "d1", b"{}")

    replies = at_once(
        *(partial(web.post, hook.path, b"{}", captured | {"X-Delivery-Id": id}) for id in "abcd")
    )

    assert {reply.json()["instance"] for reply in replies} == {wf.instances.list()[0].id}
    assert wf.instances.count() == 1


def test_a_key_from_the_payload_joins_deliveries_with_different_ids(wf, web):
    hook = hooked(wf, source="payload:order.id")

    first = web.deliver(hook, "d1", b'{"order": {"id": 7}}')

    assert web.deliver(hook, "d2", b'{"order": {"id": "7"}}').json() == repeat_of(first)
    assert web.deliver(hook, "d3", b'{"order": {"id": 8}}').json()["created"]


def test_keys_and_receipts_expire_together_and_old_receipts_are_cleared(wf, web, harness):
    hook = hooked(wf)
    web.deliver(hook, "d1")
    web.deliver(hook, "d2")
    harness.travel(timedelta(days=30, seconds=1))

    assert web.deliver(hook, "d1").json()["created"]
    assert rows(wf, "hook_receipts") == 1


def test_every_digit_survives(wf, web, harness):
    def equals(value):
        return {"when": {"field": "steps.echo.output.id", "op": "equals", "value": value}}

    copied = {"id": {"ref": "trigger.payload.id"}, "rate": {"ref": "trigger.payload.rate"}}
    hook = hooked(
        wf,
        node("echo", "t.echo", copied),
        node("same", "condition", equals(9007199254740993)),
        node("near", "condition", equals(9007199254740992)),
    )
    reply = web.deliver(hook, body=b'{"id": 9007199254740993, "rate": 0.12345678901234567891}')
    harness.drain()

    run = wf.instances.get(reply.json()["instance"])
    assert step(run, "echo").output == {"id": 9007199254740993, "rate": "0.12345678901234567891"}
    assert (step(run, "same").outcome, step(run, "near").outcome) == ("true", "false")


def test_a_false_condition_is_a_success_that_stores_nothing(wf, web):
    hook = hooked(wf, condition={"field": "trigger.payload.kind", "op": "equals", "value": "paid"})

    reply = web.deliver(hook, body=b'{"kind": "other"}')

    assert (reply.status_code, reply.json()) == (202, {"instance": None, "created": False})
    assert stored(wf) == 0


def test_a_malformed_body_or_key_is_refused_and_changes_nothing(wf, web):
    hook = hooked(wf, source="payload:id")
    malformed = [b"", b"null", b"[]", b"{", b'{"id":1,"id":2}', b'{"id":NaN}', b"\xff\xfe\xfd"]
    malformed += [b'{"id":"\\u0000"}', b'{"id":"\\ud800"}', b'{"id":' + b"[" * 100_000]
    keyless = [{}, *({"id": id} for id in (None, "", True, 1.5, [1], "x" * 256))]

    for body in malformed:
        assert refusal(web.deliver(hook, body=body)) == (422, "invalid_payload"), body[:20]
    for payload in keyless:
        reply = web.deliver(hook, body=json.dumps(payload).encode())
        assert refusal(reply) == (422, "missing_idempotency_key")
    assert stored(wf) == 0


def test_a_paused_owner_refuses_new_deliveries_but_answers_repeats(wf, web):
    hook = hooked(wf, owner="acme")
    first = web.deliver(hook, "d1")
    wf.owners.pause("acme")
    before = stored(wf)

    assert refusal(web.deliver(hook, "d2")) == (423, "owner_paused")
    assert web.deliver(hook, "d1").json() == repeat_of(first)
    assert stored(wf) == before
    wf.owners.resume("acme")
    assert web.deliver(hook, "d2").json()["created"]


def test_an_unknown_retired_or_retriggered_hook_is_not_found(wf, web):
    hook = hooked(wf)
    for path in ("/hooks/" + "0" * 40, "/hooks/%00", "/webhooks/nobody"):
        assert refusal(web.post(path, b"{}")) == (404, "unknown_hook")
    wf.definitions.retire("inbound")
    assert refusal(web.deliver(hook)) == (404, "unknown_hook")
    publish(wf, "inbound", chain())
    assert refusal(web.deliver(hook)) == (404, "unknown_hook")
    assert stored(wf) == 0


@SQLITE_ONLY
@pytest.mark.parametrize(("declared", "chunks_read"), [(True, 0), (False, 5)])
def test_a_20_mb_body_is_refused_without_being_read(wf, web, declared, chunks_read):
    hook, read = hooked(wf), []

    async def chunks():
        for index in range(320):
            read.append(index)
            yield b" " * 65_536

    reply = web.post(hook.path, chunks(), {"Content-Length": str(320 * 65_536)} if declared else {})

    assert refusal(reply) == (413, "payload_too_large")
    assert "262144 bytes" in reply.json()["error"]["message"]
    assert (len(read), stored(wf)) == (chunks_read, 0)


def test_the_limit_is_exact_and_also_holds_for_what_a_body_expands_to(wf, web, harness):
    hook = hooked(wf)
    full = b'{"a":"%s"}' % (b"x" * (262_144 - 8))
    swelling = b'{"a":[%s1]}' % (b"1e15," * 20_000)

    assert refusal(web.deliver(hook, body=full + b" ")) == (413, "payload_too_large")
    assert refusal(web.deliver(hook, body=swelling)) == (413, "payload_too_large")
    assert web.deliver(hook, body=full).json()["created"]
    harness.drain()
    assert wf.instances.count(status="completed") == 1


def test_outputs_too_large_for_a_child_fail_that_step_once_and_other_work_goes_on(wf, web, harness):
    wf.step("t.text")(lambda ctx: {"text": "x" * ctx.trigger["payload"]["size"]})
    inputs = [{"name": name, "type": "text"} for name in "abcd"]
    publish(wf, "child", chain(trigger={"trigger": "manual", "inputs": inputs}))
    given = {name: {"ref": f"steps.{name}.output.text"} for name in "abcd"}
    hook = hooked(
        wf,
        *(node(name, "t.text") for name in "abcd"),
        node("hand_on", "start_workflow", {"definition": "child", "input": given}),
    )
    large = web.deliver(hook, "d1", b'{"size": 65524}').json()["instance"]
    small = web.deliver(hook, "d2", b'{"size": 10}').json()["instance"]
    harness.travel(timedelta(hours=1))

    run = wf.instances.get(large)
    assert [each.status for each in run.steps if each.node == "hand_on"] == ["failed"]
    assert run.failure.message == "input is 262125 bytes, over the limit of 65536"
    assert wf.instances.get(small).status == "completed"
    assert wf.instances.count(definition="child") == 1


def test_a_database_that_is_down_asks_for_a_retry_and_is_not_named():
    with Postgres(durable=False) as server:
        wf = Workflows(database_url=server.url, dispatch="inline")
        wf.migrate()
        hook, web = hooked(wf), Web(wf.asgi())
        server.stop()
        reply = web.deliver(hook)
        server.start()
        retried = web.deliver(hook)
        wf.close()

    assert refusal(reply) == (503, "database_unavailable")
    assert reply.headers["Retry-After"] == "10"
    assert "postgres" not in reply.text
    assert retried.json()["created"]


@SQLITE_ONLY
def test_the_app_works_under_a_prefix_and_has_no_docs(wf, web):
    hook, outer = hooked(wf), FastAPI()
    outer.mount("/a/b", wf.asgi())

    reply = Web(outer).post(f"/a/b{hook.path}", b"{}", standard(hook.secret, "d1", b"{}"))

    assert reply.json()["created"]
    assert web.request("GET", hook.path).status_code == 405
    for path in ("/docs", "/redoc", "/openapi.json"):
        assert web.request("GET", path).status_code == 404


@SQLITE_ONLY
def test_a_blocked_delivery_leaves_the_event_loop_free(wf, web):
    gate = Gate()
    wf.webhook("slow", verify=lambda delivery: gate() or True, to_event=lambda delivery: None)

    async def opening(scope, receive, send):
        opener = asyncio.create_task(asyncio.to_thread(gate.wait))
        opener.add_done_callback(lambda _: gate.open())  # which only a free loop calls
        await web.app(scope, receive, send)

    assert Web(opening).post("/webhooks/slow", b"{}").status_code == 202
