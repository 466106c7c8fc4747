import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from stepwell import User
from tests.engine.conftest import harness, host, make  # noqa: F401
from tests.notifications.support import PASSWORD
from tests.webhooks_out.conftest import never_slow  # noqa: F401


@pytest.fixture
def staff():
    """The directory, which a test may change."""
    return {name: User(name.title(), f"{name}@example.com") for name in ("ada", "bob", "cy")}


@pytest.fixture
def wf(make, staff):  # noqa: F811
    wf = make(dispatch="run_on", jitter=0)
    wf.users(lambda user, owner: staff.get(user))
    wf.notification("hello", title="Hello {{ recipient.name }}", body="{{ note }}")
    return wf


class _AnyPort(Controller):
    def _trigger_server(self):
        self.port = self.server.sockets[0].getsockname()[1]
        super()._trigger_server()


class Mailbox:
    def __init__(self):
        self.received = []  # (the envelope's recipients, the mail)
        self.replies = {}  # to RCPT, by address
        self.data_reply = "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.replies:
            return self.replies[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.data_reply.startswith("250"):
            mail = message_from_bytes(envelope.content, policy=policy.default)
            self.received.append((envelope.rcpt_tos, mail))
        return self.data_reply

    @property
    def addresses(self):
        return [address for recipients, _ in self.received for address in recipients]


@pytest.fixture
def smtp():
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    mailbox = Mailbox()
    server = _AnyPort(
        mailbox,
        hostname="127.0.0.1",
        port=0,
        server_hostname="test",
        authenticator=check,
        auth_require_tls=False,
    )
    server.start()
    mailbox.url = f"mailto://flows:{PASSWORD}@127.0.0.1:{server.port}?from=flows@example.com"
    mailbox.stop = lambda: server.loop.is_closed() or server.stop()
    yield mailbox
    mailbox.stop()


class _Room(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def room():
    with HTTPServer(("127.0.0.1", 0), _Room) as server:
        server.posts, server.status = [], 200
        server.url = f"mmost://127.0.0.1:{server.server_port}/{PASSWORD}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
