"""What is sent, and that data cannot change its shape."""

import random
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from sqlalchemy import text
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.testing import Harness
from tests.engine.models import Team
from tests.support.graphs import chain, node, publish
from tests.webhooks_out.receiver import answer

from .support import BEARER, as_json, calling, last, ref, verdict


def test_a_call_sends_its_config_and_gives_the_reply(call, receiver, origin):
    receiver.otherwise = as_json({"id": 7}, 201, ETag='"a"', **{"Set-Cookie": "session=1"})
    run = call(
        {"id": 12, "note": "é"},
        method="PUT",
        url=origin + "/orders/{id}?a=1#top",
        path={"id": ref("id")},
        query={"tag": ["x", ref("note")], "all": True, "after": ref("missing")},
        headers={"X-Id": ref("id"), "X-None": ref("missing"), "accept": "text/csv"},
        body={"lines": [{"note": ref("note")}], "empty": {}},
    )
    (request,) = receiver.requests
    assert (request.method, request.path) == ("PUT", "/orders/12?a=1&tag=x&tag=%C3%A9&all=true")
    assert request.json == {"lines": [{"note": "é"}], "empty": {}}
    assert request.headers["idempotency-key"] == f"wf:{run.id}:call:1"
    assert (request.headers["x-id"], request.headers["accept"]) == ("12", "text/csv")
    assert "x-none" not in request.headers
    output = last(run).output
    assert (run.status, last(run).outcome) == ("completed", "next")
    assert (output["status"], output["body"]) == (201, {"id": 7})
    assert output["headers"].items() >= {"etag": '"a"', "set-cookie": "session=1"}.items()


def test_any_text_stays_one_segment_and_one_parameter(call, receiver, origin):
    generator, pieces = random.Random(5), [*"/?#&=%@:;\\ +{}é\r\n", "..", "%2e", "{b}"]
    values = ["".join(generator.choices(pieces, k=4)) for _ in range(20)]
    refs = {f"v{index}": ref(f"all.{index}") for index in range(len(values))}
    call({"all": values}, url=origin + "".join(f"/{{{v}}}" for v in refs), path=refs, query=refs)
    sent = urlsplit(receiver.requests[0].path)
    assert list(map(unquote, sent.path.split("/")[1:])) == values
    assert parse_qsl(sent.query) == list(zip(refs, values, strict=True))


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("path", ".."),
        ("path", None),
        ("headers", "a\r\nX-Admin: 1"),
        ("query", ["a", "b"]),
        ("query", {"secret": "pay"}),
    ],
)
def test_a_value_that_would_change_the_request_is_refused(call, receiver, part, value):
    url = receiver.url + ("/{v}" if part == "path" else "")
    run = call({"v": value}, url=url, **{part: {"v": ref("v")}})
    assert (verdict(run), receiver.connections) == (("invalid_value", False), 0)
    assert run.failure.message.startswith(f"{part}.v must")


def test_a_whole_url_may_be_a_reference_and_is_checked(call, receiver, serve):
    assert call({"to": receiver.url + "/{a}"}, url=ref("to")).status == "completed"
    assert receiver.requests[0].path == "/hook/{a}"
    private = serve("127.0.0.2")
    assert verdict(call({"to": private.url}, url=ref("to"), query={"a": 1})) == (
        "address_refused",
        False,
    )
    assert verdict(call(url=ref("to"))) == ("invalid_url", False)
    assert private.connections == 0


@pytest.mark.parametrize("settings", [{"max_payload_bytes": 1000}])
def test_a_body_is_bounded(call, receiver):
    run = call({"v": "x" * 600}, method="POST", body=[ref("v"), ref("v")])
    assert (verdict(run), receiver.connections) == (("payload_too_large", False), 0)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_transaction_is_open_during_a_call(wf, call, receiver, host):
    wf.owner(Team, {"plan": "string"})
    with Session(host) as session, session.begin():
        session.add(Team(id=1))
    open_ones = []

    def look(handler):
        with host.connect() as connection:
            query = (
                "SELECT query FROM pg_stat_activity"
                " WHERE datname = current_database() AND state = 'idle in transaction'"
            )
            open_ones.append(connection.scalars(text(query)).all())
        answer(204)(handler)

    receiver.otherwise = look
    call(definer=1, query={"plan": {"ref": "owner.plan"}})
    assert (receiver.requests[0].path, open_ones) == ("/hook?plan=free", [[]])


def test_a_dry_run_describes_the_call_and_finds_no_secret(wf, harness, receiver, origin):
    wf.secret("pay", lambda owner: pytest.fail("it was asked for"), hosts=[origin])
    first = node("a", "stepwell.http", {"url": receiver.url, "headers": BEARER})
    path = {"id": {"ref": "steps.a.output.body.id"}}
    second = node("b", "stepwell.http", {"method": "DELETE", "url": origin + "/{id}", "path": path})
    key = publish(wf, "two", chain(first, second))
    result = wf.dry_run(key)
    assert result.ended_at == "done"
    assert [action.description for action in result.actions] == [
        f"Sends GET to {receiver.url}",
        f"Sends DELETE to {origin}/{{id}}",
    ]
    assert result.actions[0].details["headers"]["Authorization"] == "Bearer SECRET-pay"
    told = wf.dry_run(key, outputs={"a": {"body": {"id": 4}}})
    assert told.actions[1].details["url"] == f"{origin}/4"
    assert receiver.connections == 0


def test_a_harness_that_sends_nothing_asks_for_a_fake(wf, receiver):
    with Harness(wf, deliver=False, raise_errors=True) as harness:
        publish(wf, "call", calling(url=receiver.url, catch=True))
        wf.emit("go")
        with pytest.raises(StepwellError, match='http_not_sent: .*fake_step\\("stepwell.http"'):
            harness.drain()
        fake = harness.fake_step("stepwell.http", {"status": 200})
        wf.emit("go")
        harness.drain()
    assert (len(fake.calls), receiver.connections) == (1, 0)
    with Harness(wf) as harness:
        wf.emit("go")
        harness.drain()
    assert receiver.connections == 1


def test_a_decimal_field_is_sent_with_its_scale(wf, harness, receiver):
    total = {"ref": "subject.total"}
    graph = calling(url=receiver.url, method="POST", query={"total": total}, body=[total])
    publish(wf, "call", graph, "ticket")
    wf.subjects.put("ticket", 1, {"total": "19.90"})
    wf.emit("go", subject=("ticket", 1))
    harness.drain()
    (request,) = receiver.requests
    assert (urlsplit(request.path).query, request.body) == ("total=19.90", b'["19.90"]')
