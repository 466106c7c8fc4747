"""The one address of PostgreSQL: a proxy that can change its server, lose a reply and go silent.

It reads enough of the wire protocol to know which tables a transaction has written. A cut falls
only when the server has said that such a commit succeeded, and the client never hears so.
It runs in a process of its own, so that the run's other threads do not slow every statement.
A `plain` one reads nothing, and so can stand before Redis.
"""

import json
import re
import selectors
import socket
import subprocess
import sys
import threading
from contextlib import suppress

HOST = "127.0.0.1"
_WRITE = re.compile(rb"\b(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)")
_ENCRYPTION_REQUESTS = (80877103, 80877104)


class Proxy:
    def __init__(self, port, *, plain=False):
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._lock = threading.Lock()
        self.port = self._ask(to=port, plain=plain)["port"]

    def lead_to(self, port):
        """For new connections. Those that are open stay with their server."""
        self._ask(to=port)

    def cut(self, tables):
        """Lose the reply to the next commit that writes each of these. `[]` calls it off."""
        self._ask(armed=list(tables))

    @property
    def cuts(self):
        """The table of each cut so far."""
        return self._ask()["cuts"]

    def go_silent(self):
        """The open connections stay open, and nothing passes either way, not even their end."""
        self._ask(order="go_silent")

    def end_silence(self):
        """Close them."""
        self._ask(order="end_silence")

    @property
    def unanswered(self):
        """For each silent connection that was sent a request, whether its client still waits."""
        return self._ask()["unanswered"]

    def close(self):
        self._process.communicate()

    def _ask(self, **order):
        with self._lock:
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())


def _messages(buffer):
    """Take the whole messages off the front, as (kind, body)."""
    start, found = 0, []
    while len(buffer) - start >= 5:
        end = start + 1 + int.from_bytes(buffer[start + 1 : start + 5])
        if end > len(buffer):
            break
        found.append((chr(buffer[start]), bytes(buffer[start + 5 : end])))
        start = end
    del buffer[:start]
    return found


class _Link:
    """One client and its connection to the server."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.is_asking = False  # since it went silent
        self._greeted = False
        self._requests, self._replies = bytearray(), bytearray()
        self._prepared = {}
        self._asked, self._written = set(), set()  # tables: by this statement, by this transaction

    def from_client(self, data):
        if self._greeted:
            self._requests += data
        elif int.from_bytes(data[4:8]) in _ENCRYPTION_REQUESTS:
            self.client.sendall(b"N")
            return
        self._greeted = True
        for kind, body in _messages(self._requests):
            if kind == "Q":
                self._asked.update(_WRITE.findall(body))
            elif kind == "P":
                name, text, _ = body.split(b"\0", 2)
                self._prepared[name] = _WRITE.findall(text)
            elif kind == "B":
                self._asked.update(self._prepared.get(body.split(b"\0", 2)[1], ()))
        self.server.sendall(data)

    def from_server(self, data, armed):
        """Pass it on, or else give the table for whose sake the link must be cut."""
        self._replies += data
        for kind, body in _messages(self._replies):
            if kind == "E" or (kind == "C" and body.startswith(b"ROLLBACK")):
                self._written = set()
            elif kind == "C" and not body.endswith(b" 0\0"):  # the count of rows
                self._written |= self._asked
            elif kind == "Z":
                self._asked = set()
                if body == b"I":  # no transaction is open, so what was written has committed
                    written, self._written = self._written, set()
                    for table in armed:
                        if table.encode() in written:
                            return table
        self.client.sendall(data)
        return None


class _Switchboard:
    def __init__(self):
        self._state = {"to": None, "armed": [], "cuts": []}
        self._silent = set()
        self._selector = selectors.DefaultSelector()
        self._listener = socket.create_server((HOST, 0), backlog=512)
        self._state["port"] = self._listener.getsockname()[1]
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._selector.register(sys.stdin, selectors.EVENT_READ)

    def serve(self):
        """Until our input closes."""
        while True:
            for key, _ in self._selector.select():
                if key.data:
                    self._relay(key.data, key.fileobj)
                elif key.fileobj is self._listener:
                    self._accept()
                elif order := sys.stdin.readline():
                    print(json.dumps(self._obey(**json.loads(order))), flush=True)
                else:
                    return

    def _obey(self, order=None, **changes):
        self._state |= changes
        if order == "go_silent":
            self._silent = {key.data for key in self._selector.get_map().values() if key.data}
        elif order == "end_silence":
            while self._silent:
                link = self._silent.pop()
                self._close(link.client, link.server)
        waiting = [link.client.fileno() >= 0 for link in self._silent if link.is_asking]
        return self._state | {"unanswered": waiting}

    def _accept(self):
        client, _ = self._listener.accept()
        try:
            link = _Link(client, socket.create_connection((HOST, self._state["to"])))
        except OSError:
            client.close()
            return
        for end in (link.client, link.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
            end.settimeout(1)  # a frozen client must not stop the others
            self._selector.register(end, selectors.EVENT_READ, link)

    def _relay(self, link, source):
        with suppress(OSError):
            if data := source.recv(1 << 16):
                if link in self._silent:
                    link.is_asking |= source is link.client and not data.startswith(b"X")  # goodbye
                    return None
                if self._state["plain"]:
                    return (link.server if source is link.client else link.client).sendall(data)
                if source is link.client:
                    return link.from_client(data)
                if not (table := link.from_server(data, self._state["armed"])):
                    return None
                self._state["armed"].remove(table)
                self._state["cuts"].append(table)
        return (
            self._close(source) if link in self._silent else self._close(link.client, link.server)
        )

    def _close(self, *ends):
        for end in ends:
            if end.fileno() >= 0:
                self._selector.unregister(end)
                end.close()


if __name__ == "__main__":
    _Switchboard().serve()
