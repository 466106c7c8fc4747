"""What each kind of reply leads to."""

import gzip
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.support.graphs import graph, node, publish
from tests.webhooks_out.receiver import answer, endless, silence

from .support import JSON, as_json, calling, last, redirect, ref, verdict

OK = b"HTTP/1.1 200 OK\r\n"
GZIP = {"Content-Encoding": "gzip"}


def test_statuses_lead_to_their_outcomes(call, receiver):
    receiver.answers.extend(map(answer, [404, 409, 204, 302, 202]))
    outcomes = {"404": "missing", "4xx": "refused", "302": "moved"}
    taken = [last(call(outcomes=outcomes, query={"n": n})).outcome for n in range(4)]
    assert taken == ["missing", "refused", "next", "moved"]
    assert verdict(call(outcomes={"200": "found"})) == ("bad_status:202", False)


def test_a_500_is_retried_under_the_same_key(wf, call, harness, receiver):
    receiver.answers.extend([answer(500), answer(408)])
    run = call()
    assert verdict(run) == ("bad_status:500", True)
    harness.travel(timedelta(seconds=150))
    assert wf.instances.get(run.id).status == "completed"
    keys = [request.headers["idempotency-key"] for request in receiver.requests]
    assert keys == [f"wf:{run.id}:call:1"] * 3


@pytest.mark.parametrize(
    ("asked", "minutes"), [("600", 10), ("date", 60), ("9" * 30, 480), ("soon", 0.5)]
)
def test_a_429_waits_as_long_as_it_asks_within_bounds(call, harness, receiver, asked, minutes):
    if asked == "date":
        asked = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    receiver.answers.append(answer(429, headers={"Retry-After": asked}))
    assert verdict(call()) == ("bad_status:429", True)
    harness.travel(timedelta(minutes=minutes * 0.95))
    assert len(receiver.requests) == 1
    harness.travel(timedelta(minutes=minutes * 0.06))
    assert len(receiver.requests) == 2


def test_another_status_takes_the_error_edge_at_once(call, receiver):
    receiver.otherwise = as_json({"error": "no funds"}, 402)
    run = call(catch=True)
    assert (run.status, last(run).outcome, len(receiver.requests)) == ("completed", "error", 1)
    message = '127.0.0.1 answered 402: {"error":"no funds"}'
    assert last(run).output == {"code": "bad_status:402", "message": message}


@pytest.mark.parametrize("reply", [silence, endless(OK + b"\r\n", b"x")], ids=["silent", "drip"])
def test_a_slow_reply_times_out_and_is_retried(call, receiver, reply):
    receiver.otherwise = reply
    assert verdict(call(timeout=0.2)) == ("timeout", True)


def test_a_connection_that_fails_is_retried(call, receiver):
    receiver.answers.extend([lambda handler: None, answer(200, b"ab", {"Content-Length": 5})])
    assert verdict(call()) == ("connection_failed", True)
    assert last(call(query={"a": 1})).error.message == "127.0.0.1: the reply ended early"
    assert verdict(call(url="http://unknown.test/")) == ("address_refused", True)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (endless(OK + b"\r\n", b"x" * 65536, 0), "reply_too_large"),
        (
            endless(OK + b"Transfer-Encoding: chunked\r\n\r\nffffffffff\r\n", b"x" * 65536, 0),
            "reply_too_large",
        ),
        (
            endless(OK + b"Transfer-Encoding: chunked\r\n\r\n-1\r\n", b"x" * 65536, 0.001),
            "reply_too_large",
        ),
        (answer(200, gzip.compress(bytes(1_000_000)) * 200, GZIP), "reply_too_large"),
        (answer(200, b"plain", GZIP), "invalid_reply"),
        (answer(200, b"{", JSON), "invalid_reply"),
        (answer(200, b"[" * 900 + b"]" * 900, JSON), "invalid_reply"),
        (answer(200, b"a", {"Content-Type": "text/plain; charset=punycode"}), "invalid_reply"),
    ],
)
def test_a_huge_or_unreadable_reply_fails_for_good(call, receiver, reply, code):
    receiver.otherwise = reply
    assert verdict(call(timeout=5)) == (code, False)


def test_a_huge_error_page_is_judged_by_its_status(call, receiver):
    receiver.otherwise = answer(503, b"x" * 300_000)
    assert verdict(call()) == ("bad_status:503", True)


@pytest.mark.parametrize(
    ("body", "headers", "read"),
    [
        (
            gzip.compress(b"[0.1234567890123456789012, 12345678901234567890123, 1.5]"),
            GZIP | {"Content-Type": "application/problem+json"},
            ["0.1234567890123456789012", 12345678901234567890123, 1.5],
        ),
        (b"caf\xe9\0", {"Content-Type": "text/plain; charset=latin-1"}, "café\\x00"),
        (b"", JSON, None),
        (b"x" * 262_144, {}, "x" * 262_144),
    ],
    ids=["digits", "charset", "empty", "largest"],
)
def test_a_body_is_read_by_its_type(call, receiver, body, headers, read):
    receiver.otherwise = answer(200, body, headers)
    assert last(call()).output["body"] == read


def test_a_later_step_reads_a_header(wf, harness, receiver):
    receiver.otherwise = answer(200, headers={"X-Next-Page": "2"})
    when = {"field": "steps.call.output.headers.x-next-page", "op": "equals", "value": "2"}
    nodes = (
        node("call", "stepwell.http", {"url": receiver.url}),
        node("more", "condition", {"when": when}),
    )
    edges = ["start call", "call more", "more true done", "more false done"]
    run = wf.start(publish(wf, "pages", graph(nodes, edges)))
    harness.drain()
    assert wf.instances.get(run.id).steps[2].outcome == "true"


def test_a_graph_reads_every_header_whatever_its_name_or_size(wf, harness, receiver):
    headers = {"Link": "x" * 9000, "X-Next-Page-Token": "page-2", "Set-Cookie": "id=1"}
    receiver.answers.append(answer(200, headers=headers))
    read = {name: {"ref": f"steps.first.output.headers.{name.lower()}"} for name in headers}
    again = {"url": receiver.url, "method": "POST", "body": read}
    nodes = (
        node("first", "stepwell.http", {"url": receiver.url}),
        node("on", "stepwell.http", again),
    )
    wf.start(publish(wf, "pages", graph(nodes, ["start first", "first on", "on done"])))
    harness.drain()
    assert receiver.requests[1].json == headers


def test_a_redirect_to_a_refused_address_makes_no_connection(call, receiver, serve, names):
    private = serve("127.0.0.2")
    names["inside.test"] = ["127.0.0.2"]
    by_name = f"http://inside.test:{private.port}/"
    receiver.answers.extend([redirect("/next", 302), redirect(private.url, 302), redirect(by_name)])
    assert verdict(call()) == ("address_refused", False)
    assert verdict(call(query={"a": 1})) == ("address_refused", True)
    assert (len(receiver.requests), private.connections) == (3, 0)


def test_a_write_follows_only_redirects_that_say_how(call, receiver):
    receiver.answers.extend([redirect("/b"), redirect("/c", 303), answer(200), redirect("/d", 302)])
    assert call(method="POST", body=1).status == "completed"
    assert verdict(call(method="POST", body=2)) == ("bad_status:302", False)
    assert [(each.method, each.path, each.body) for each in receiver.requests] == [
        ("POST", "/hook", b"1"),
        ("POST", "/b", b"1"),
        ("GET", "/c", b""),
        ("POST", "/hook", b"2"),
    ]


def test_a_credential_from_data_stays_at_its_origin(call, receiver, serve):
    other = serve()
    receiver.answers.extend([redirect("/b"), redirect(other.url)])
    call({"login": "Bearer abc"}, headers={"Authorization": ref("login"), "X-Mark": "1"})
    assert receiver.requests[1].headers["authorization"] == "Bearer abc"
    assert other.requests[0].headers.keys() & {"authorization", "x-mark"} == {"x-mark"}


def raw(reply):
    return lambda handler: handler.wfile.write(reply)


def test_an_interim_reply_is_not_the_answer(call, receiver):
    hints = b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    receiver.otherwise = raw(hints + OK + b"Content-Length: 4\r\n\r\npaid")
    output = last(call(method="POST")).output
    assert output == {"status": 200, "headers": {"content-length": "4"}, "body": "paid"}


def test_headers_are_bounded_before_they_are_parsed(call, receiver):
    """Python takes quadratic time over a Content-Type's parameters."""
    folded = b"Content-Type: multipart/x" + (b"\r\n " + b";" * 20_000) * 2
    receiver.otherwise = raw(OK + folded + b"\r\n\r\n")
    assert last(call()).error.message == "127.0.0.1: the reply's headers are over 32768 bytes"


def test_an_unreadable_charset_is_no_reason_to_repeat_a_request(call, receiver):
    receiver.otherwise = answer(200, b"paid", {"Content-Type": "text/plain; charset*=a%00''b"})
    assert verdict(call(method="POST")) == ("invalid_reply", False)


@pytest.mark.parametrize("status", [409, 425])
def test_a_repeat_that_meets_the_running_first_request_is_retried(
    wf, call, harness, receiver, status
):
    receiver.answers.extend([silence, answer(status)])
    run = call(method="POST", timeout=0.2)
    harness.travel(timedelta(minutes=5))
    run = wf.instances.get(run.id)
    codes = [step.error and step.error.code for step in run.steps if step.node == "call"]
    assert (run.status, codes) == ("completed", ["timeout", f"bad_status:{status}", None])


@pytest.mark.parametrize(
    ("status", "headers", "config", "retried"),
    [
        (409, {}, {}, False),
        (425, {}, {}, False),
        (403, {"Retry-After": "60"}, {}, True),
        (202, {"Retry-After": "60"}, {"outcomes": {"200": "found"}}, False),
        (423, {}, {"retry_on": [423]}, True),
        (404, {}, {"retry_on": [423]}, False),
        (404, {}, {"retry_on": ["4xx"]}, True),
        (429, {}, {"retry_on": ["429"], "outcomes": {"4xx": "refused"}}, True),
    ],
)
def test_a_status_is_retried_if_the_server_or_the_node_asks(
    call, receiver, status, headers, config, retried
):
    receiver.otherwise = answer(status, headers=headers)
    assert verdict(call(**config)) == (f"bad_status:{status}", retried)


def test_a_status_with_an_outcome_is_a_result_whoever_asks_for_a_retry(call, receiver):
    receiver.otherwise = answer(404, headers={"Retry-After": "60"})
    assert last(call(outcomes={"404": "missing"}, retry_on=["4xx"])).outcome == "missing"


@pytest.mark.parametrize("status", [200, 600, "3xx", "40", 404, 423.5, {"ref": "now"}])
def test_publishing_refuses_a_status_that_cannot_be_retried(wf, receiver, status):
    graph = calling(url=receiver.url, outcomes={"404": "missing"}, retry_on=[423, status])
    assert {(e.code, e.path) for e in wf.validate(graph).errors} == {
        ("invalid_config", "/retry_on/1")
    }
