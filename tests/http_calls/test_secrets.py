"""Whose secrets a graph may send, where to, and that none comes back."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from stepwell import StepwellError
from stepwell.workflows.features.http_calls.echoes import Echoes
from stepwell.workflows.features.http_calls.secrets import Secrets
from stepwell.workflows.features.webhooks_out.guard import read_url
from tests.support.graphs import publish
from tests.upkeep.support import rows_with
from tests.webhooks_out.receiver import answer

from .support import BEARER, SECRET, as_json, calling, last, redirect, ref, verdict

PAY = {"secret": "pay"}


def test_a_secret_is_sent_in_any_place_and_its_echo_is_not_kept(wf, call, receiver, origin):
    wf.secret("pay", SECRET, hosts=[origin])
    receiver.otherwise = as_json({SECRET: [f"<{SECRET}>"]}, Link=quote(SECRET))
    parts = {"path": {"k": PAY}, "query": {"k": PAY}, "body": {"login": [PAY]}}
    run = call(method="POST", url=origin + "/{k}", headers=BEARER, **parts)
    (request,), quoted = receiver.requests, quote(SECRET, safe="")
    assert (request.path, request.json) == (f"/{quoted}?k={quoted}", {"login": [SECRET]})
    assert request.headers["authorization"] == f"Bearer {SECRET}"
    assert last(run).input["headers"] == BEARER
    assert last(run).output["body"] == {"[redacted]": ["<[redacted]>"]}
    assert last(run).output["headers"]["link"] == "[redacted]"
    assert rows_with(wf, SECRET[:7]) == {}


def test_a_failure_holds_no_piece_of_a_secret_but_may_name_it(wf, call, receiver, origin):
    wf.secret("stripe", SECRET, hosts=[origin])
    receiver.otherwise = answer(401, f"stripe {'x' * 280} {SECRET}".encode())
    message = call(headers={"X-Api-Key": {"secret": "stripe"}}).failure.message
    assert message == f"127.0.0.1 answered 401: stripe {'x' * 280} [redacted]"


def _in_base64(encode, before):
    return lambda text: encode(f"{before}{text}tail".encode()).decode()


ENCODINGS = [
    str,
    str.upper,
    quote,
    quote_plus,
    html.escape,
    json.dumps,
    repr,
    lambda text: quote(quote(text, safe="")),
    lambda text: json.dumps(json.dumps(text).replace("/", "\\/").replace("&", "\\u0026")),
    lambda text: text.encode().hex(),
    lambda text: quote(_in_base64(base64.b64encode, "")(text), safe=""),
    *(
        _in_base64(encode, "u" * length)
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes)
        for length in (45, 46, 47)
    ),
]


def test_an_echo_is_found_in_each_common_encoding():
    generator = random.Random(3)
    for _ in range(8):
        secret = "k" + "".join(generator.choices("abcXYZ019_-/+=&<>\"'\\ %?~é\n", k=24)) + "z"
        echoes = Echoes([secret])
        for encode in ENCODINGS:
            assert "[redacted]" in echoes.hide(encode(secret)), encode(secret)
            assert echoes.hide(encode(secret[::-1])) == encode(secret[::-1])
        assert echoes.hide(f"a {secret} b") == "a [redacted] b"


def test_an_echo_is_found_as_a_number_or_a_decoded_login():
    login = base64.b64encode(b"shop:" + SECRET.encode()).decode()
    echoes = Echoes(["123456789", login])
    assert echoes.storable([123456789, 12, SECRET]) == ["[redacted]", 12, "[redacted]"]


def test_data_that_looks_like_a_secret_is_only_data(wf, call, receiver, origin):
    wf.secret("pay", SECRET, hosts=[origin])
    body = [ref("v"), {"secret": ref("v.secret")}]
    call({"v": PAY}, method="POST", headers=BEARER, body=body)
    assert receiver.requests[0].json == [PAY, PAY]


def test_each_owner_sends_its_own_as_it_is_now(wf, call, receiver, origin):
    keys = {"acme": "key-of-acme", "bolt": "key-of-bolt"}
    wf.secret("pay", keys.get, hosts=[origin])
    call(definer="acme", headers=BEARER)
    keys["bolt"] = "new-key-of-bolt"
    call(owner="bolt", headers=BEARER)
    sent = [request.headers["authorization"] for request in receiver.requests]
    assert sent == ["Bearer key-of-acme", "Bearer new-key-of-bolt"]
    run = call(definer="cork", headers=BEARER)
    assert (verdict(run), receiver.connections) == (("secret_not_set", False), 2)


@pytest.mark.parametrize("value", [SECRET, lambda: SECRET], ids=["text", "function"])
def test_an_app_wide_secret_is_not_for_an_owners_graph(wf, call, receiver, origin, value):
    wf.secret("pay", value, hosts=[origin])
    with pytest.raises(AssertionError, match="unknown_secret"):
        call(definer="acme", headers=BEARER)
    assert call(owner="bolt", headers=BEARER).status == "completed"
    assert receiver.requests[0].headers["authorization"] == f"Bearer {SECRET}"


def test_a_secret_that_is_no_longer_shared_is_not_sent(wf, call, harness, receiver, origin):
    wf.secret("pay", SECRET, hosts=[origin], shared=True)
    assert call(definer="acme", headers=BEARER).status == "completed"
    wf.runtime.feature(Secrets)._known.clear()  # as after a deploy
    wf.secret("pay", SECRET, hosts=[origin])
    wf.emit("go", owner="acme")
    harness.drain()
    (failed,) = wf.instances.list(status="failed")
    assert (wf.instances.get(failed.id).failure.code, receiver.connections) == ("unknown_secret", 1)


def test_a_secret_goes_to_no_other_host(wf, call, receiver, origin, serve):
    other, friend = serve(), serve()
    wf.secret("pay", SECRET, hosts=[origin, friend.url.removesuffix("/hook")])
    run = call({"to": other.url}, url=ref("to"), headers=BEARER)
    assert verdict(run) == ("secret_not_bound", False)
    receiver.otherwise, friend.otherwise = redirect(friend.url), redirect(other.url)
    assert verdict(call(headers=BEARER)) == ("secret_not_bound", False)
    assert friend.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert other.connections == 0


def test_a_binding_is_to_a_scheme_a_host_and_a_port(wf):
    wf.secret("pay", SECRET, hosts=["API.pay.test", "*.shop.test:8443"])
    bindings = wf.runtime.feature(Secrets).usable_by("")["pay"].bindings
    admitted = ["https://api.pay.test/a", "https://api.pay.test.:443", "https://a.shop.test:8443"]
    refused = [
        "http://api.pay.test:443",
        "https://api.pay.test:8443",
        "https://api.pay.test.evil.test",
        "https://x.api.pay.test",
        "https://shop.test:8443",
        "https://ashop.test:8443",
    ]
    found = [url for url in admitted + refused if any(b.admits(read_url(url)) for b in bindings)]
    assert found == admitted


@pytest.mark.parametrize(
    ("value", "hosts", "code"),
    [
        (None, ["a.test"], "invalid_secret"),
        ("short", ["a.test"], "invalid_secret"),
        (SECRET + "\n", ["a.test"], "invalid_secret"),
        (lambda a, b: "", ["a.test"], "invalid_argument"),
        (SECRET, "a.test", "invalid_argument"),
        (SECRET, [], "invalid_argument"),
        (SECRET, ["*"], "invalid_argument"),
        (SECRET, ["*.com"], "invalid_argument"),
        (SECRET, ["a.test/v1"], "invalid_argument"),
    ],
)
def test_a_bad_registration_is_refused_without_quoting_the_value(wf, value, hosts, code):
    with pytest.raises(StepwellError, match=code) as refused:
        wf.secret("pay", value, hosts=hosts)
    assert SECRET not in str(refused.value)


def test_an_import_clears_and_flags_urls_and_secrets(wf, harness):
    wf.secret("pay", lambda owner: None, hosts=["pay.test"])
    config = {"method": "POST", "url": "https://pay.test/", "headers": BEARER}
    graph = calling(**config, query={"k": [PAY]}, body={"a": [{"b": PAY}]})
    publish(wf, "call", graph, owner="acme")
    exported = wf.for_owner("acme").definitions.export("call")
    imported = wf.for_owner("bolt").definitions.import_(exported)
    assert {flag.path for flag in imported.review_flags} == {
        "/config/url",
        "/config/headers/Authorization/secret",
        "/config/query/k/0/secret",
        "/config/body/a/0/b/secret",
    }
    with pytest.raises(StepwellError, match="unresolved_import_reference"):
        wf.for_owner("bolt").definitions.publish("call")


def test_a_function_that_may_or_may_not_take_the_owner_is_refused(wf):
    """Called with nothing, it would send the application's key on behalf of every owner."""
    keys = {None: "key-of-the-platform", "acme": "key-of-acme"}
    with pytest.raises(StepwellError, match="invalid_argument.*no default"):
        wf.secret("pay", lambda owner=None: keys[owner], hosts=["pay.test"])


def test_no_referenced_header_follows_a_redirect_to_another_host(call, receiver, serve):
    other = serve()
    receiver.otherwise = redirect(other.url)
    headers = {"X-Auth-Key": ref("key"), "Idempotency-Key": ref("order"), "X-Version": "2"}
    call({"key": SECRET, "order": "o-1"}, method="POST", headers=headers)
    sent = other.requests[0].headers
    assert [sent.get(name.lower()) for name in headers] == [None, "o-1", "2"]
