"""A webhook receiver on a loopback address."""

import json
import threading
from collections import deque
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes
    method: str = "POST"

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)

    def is_signed_by(self, secret):
        try:
            Webhook(secret).verify(self.body, self.headers)
        except WebhookVerificationError:
            return False
        return True


def answer(status, body=b"", headers=None):
    def write(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    return write


def endless(beginning, piece, pause=0.01):
    """Writes until the client hangs up."""

    def write(handler):
        handler.wfile.write(beginning)
        while not handler.server.closing.wait(pause):
            handler.wfile.write(piece)

    return write


def silence(handler):
    handler.rfile.read(1)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(Request(self.path, headers, body, self.command))
        with suppress(OSError):
            (server.answers.popleft() if server.answers else server.otherwise)(self)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives its `answers` in turn, and then `otherwise`."""

    def __init__(self, host, port=0, tls=None):
        super().__init__((host, port), _Handler, bind_and_activate=False)
        self.socket.bind((host, port))  # `server_bind` would look up the host's name
        self.server_activate()
        self.server_address = self.socket.getsockname()
        self.port = self.server_address[1]
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://{host}:{self.port}/hook"
        self.requests, self.connections = [], 0
        self.answers, self.otherwise = deque(), answer(204)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
