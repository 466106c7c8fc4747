import shutil
import socket
import ssl
import subprocess
import threading
from ipaddress import ip_network

import pytest

from stepwell import StepwellError
from stepwell.workflows.features.webhooks_out import transport
from tests.engine.steering import PATIENCE
from tests.webhooks_out.receiver import answer, endless, silence

SHORT = 0.3


def post(url, timeout=PATIENCE, allowed="127.0.0.1/32"):
    return transport.post(
        url,
        b"{}",
        {"X-Mark": "1"},
        allowed=[ip_network(allowed)],
        timeout=timeout,
        max_reply_bytes=100,
    )


def failure(url, **options):
    with pytest.raises(StepwellError) as failed:
        post(url, **options)
    return failed.value


def redirect(location, status=307):
    return answer(status, headers={"Location": location})


@pytest.fixture
def private(serve, receiver):
    """A server outside the allowed network, on the receiver's port."""
    return serve("127.0.0.2", port=receiver.port)


@pytest.fixture
def secure(serve, names, tmp_path, monkeypatch):
    """A server with a trusted certificate for hooks.test."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        " -subj /CN=hooks.test -addext subjectAltName=DNS:hooks.test"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    names["hooks.test"] = names["other.test"] = ["127.0.0.1"]
    server = serve(tls=context)
    server.url = f"https://hooks.test:{server.port}/hook"
    transport._tls.cache_clear()
    yield server
    transport._tls.cache_clear()


@pytest.mark.parametrize("address", ["127.0.0.2", "::ffff:127.0.0.2"])
def test_a_name_that_resolves_to_a_private_address_is_refused(private, names, address):
    names["inside.test"] = [address]
    error = failure(f"http://inside.test:{private.port}/")
    assert (error.code, private.connections) == ("address_refused", 0)
    assert "127.0.0.2" not in error.message


def test_the_address_that_was_checked_is_the_one_connected_to(receiver, private, names):
    answers = iter([["127.0.0.1"], ["127.0.0.2"]])
    names["shifty.test"] = lambda: next(answers)
    url = f"http://shifty.test:{receiver.port}/a?b=c"
    assert post(url).status == 204
    assert failure(url).code == "address_refused"
    (request,) = receiver.requests
    assert (request.path, request.headers["host"]) == ("/a?b=c", f"shifty.test:{receiver.port}")
    assert private.connections == 0


def test_only_the_permitted_addresses_of_a_name_are_tried_in_turn(
    receiver, private, names, reachable
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.3", receiver.port))
        reachable.add(closed.getsockname())
        names["many.test"] = ["127.0.0.2", "127.0.0.3", "127.0.0.1"]
        allowed = [ip_network("127.0.0.1/32"), ip_network("127.0.0.3/32")]
        url = f"http://many.test:{receiver.port}/"
        reply = transport.post(url, b"{}", {}, allowed=allowed, timeout=PATIENCE, max_reply_bytes=1)
    assert (reply.status, private.connections) == (204, 0)


@pytest.mark.parametrize("host", ["127.0.0.2", "0x7f000002", "[::ffff:127.0.0.2]", "inside.test"])
def test_a_redirect_to_a_private_address_is_refused(receiver, private, names, host):
    names["inside.test"] = ["127.0.0.2"]
    receiver.answers.append(redirect(f"http://{host}:{private.port}/"))
    assert (failure(receiver.url).code, private.connections) == ("address_refused", 0)


def test_a_redirect_within_the_allowed_network_gets_the_same_request(receiver, private):
    receiver.answers += [redirect("moved", 308), redirect(private.url)]
    assert post(receiver.url, allowed="127.0.0.0/30").status == 204
    assert [each.path for each in receiver.requests] == ["/hook", "/moved"]
    assert [(each.body, each.headers["x-mark"]) for each in private.requests] == [(b"{}", "1")]


@pytest.mark.parametrize("status", [301, 302, 303])
def test_a_redirect_that_would_drop_the_body_is_not_followed(receiver, status):
    receiver.answers.append(redirect("/moved", status))
    assert (post(receiver.url).status, len(receiver.requests)) == (status, 1)


@pytest.mark.parametrize(("to", "requests"), [("/again", 4), ("mailto:a", 1), ("http://[", 1)])
def test_endless_and_malformed_redirects_are_refused(receiver, to, requests):
    receiver.otherwise = redirect(to)
    assert (failure(receiver.url).code, len(receiver.requests)) == ("redirect_refused", requests)


def test_proxies_and_netrc_in_the_environment_are_ignored(receiver, serve, monkeypatch, tmp_path):
    proxy = serve()
    (tmp_path / ".netrc").write_text("default login ada password sesame\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert post(receiver.url).status == 204
    assert proxy.connections == 0
    assert "authorization" not in receiver.requests[0].headers


@pytest.mark.parametrize(
    "stall",
    [
        silence,
        endless(b"HTTP/1.1 200 ", b"O"),
        endless(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    ],
    ids=["silence", "status line", "headers", "interim replies"],
)
def test_a_reply_that_never_ends_times_out(receiver, stall):
    receiver.otherwise = stall
    assert failure(receiver.url, timeout=SHORT).code == "timeout"


def test_a_look_up_that_never_ends_is_given_up(names):
    over = threading.Event()
    names["slow.test"] = lambda: over.wait(PATIENCE) and []
    assert failure("http://slow.test/", timeout=0.05).code == "address_refused"
    over.set()


def test_a_status_stands_although_its_body_trickles_for_ever(receiver):
    beginning = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n1;"
    receiver.otherwise = endless(beginning, b"x")
    reply = post(receiver.url, timeout=1)
    assert (reply.status, reply.body) == (200, b"ok")


@pytest.mark.parametrize("framing", [b"\r\n", b"Transfer-Encoding: chunked\r\n\r\nffffffff\r\n"])
def test_only_the_beginning_of_an_endless_body_is_read(receiver, framing):
    receiver.otherwise = endless(b"HTTP/1.1 500 Oops\r\n" + framing, b"x" * 65536, pause=0)
    assert post(receiver.url).body == b"x" * 100


@pytest.mark.parametrize(
    "write",
    [
        lambda handler: None,
        lambda handler: handler.wfile.write(b"220 not HTTP\r\n"),
        endless(b"HTTP/1.1 200 OK\r\n", b"X-More: 1\r\n", pause=0),
    ],
    ids=["hang-up", "another protocol", "a flood of headers"],
)
def test_a_reply_that_is_not_http_is_a_failed_connection(receiver, write):
    receiver.otherwise = write
    assert failure(receiver.url).code == "connection_failed"


def test_a_stalled_body_is_not_given_the_whole_timeout(receiver, secure, monkeypatch):
    monkeypatch.setattr(transport, "BODY_WAIT", 0.05)
    for server in (receiver, secure):
        server.otherwise = lambda handler: (
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"),
            handler.server.closing.wait(PATIENCE) or handler.wfile.write(b"late"),
        )
        reply = post(server.url, timeout=2 * PATIENCE)
        assert (reply.status, reply.body) == (200, b"")


def test_a_certificate_is_checked_against_the_urls_host(secure):
    assert post(secure.url).status == 204
    error = failure(secure.url.replace("hooks.test", "other.test"))
    assert (error.code, len(secure.requests)) == ("connection_failed", 1)
    assert "certificate" in error.message


def test_an_unknown_certificate_is_not_trusted(secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in failure(secure.url).message


def test_a_trickle_over_tls_times_out(secure):
    secure.otherwise = endless(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a")
    assert failure(secure.url, timeout=SHORT).code == "timeout"


def test_a_redirect_from_https_to_http_is_refused(secure, receiver):
    secure.answers.append(redirect(receiver.url))
    assert (failure(secure.url).code, receiver.connections) == ("redirect_refused", 0)
