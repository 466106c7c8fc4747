"""A TCP proxy whose open connections can go silent while it takes new ones."""

import selectors
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from .servers import HOST


class Relay:
    """Stands before the server of `url`. Its own `url` leads to the same place."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._behind = (HOST, parts.port)
        self._listener = socket.create_server((HOST, 0))
        login, at, _ = parts.netloc.rpartition("@")
        port = self._listener.getsockname()[1]
        self.url = parts._replace(netloc=f"{login}{at}{HOST}:{port}").geturl()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._sockets, self._lock, self._closed = [], threading.Lock(), False
        self._thread = threading.Thread(target=self._forward, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        for each in (self._listener, self._selector, *self._sockets):
            each.close()

    def silence(self, *, refusing=False):
        """Forward nothing more on the connections that are open now, not even their end."""
        with self._lock:
            for key in list(self._selector.get_map().values()):
                if key.data or refusing:
                    self._selector.unregister(key.fileobj)
            if refusing:
                self._listener.close()

    def _forward(self):
        while not self._closed:
            for key, _ in self._selector.select(0.02):
                with self._lock:
                    if self._selector.get_map().get(key.fd) is key:
                        self._pass_on(key.fileobj, key.data) if key.data else self._accept()

    def _accept(self):
        client, server = self._listener.accept()[0], socket.create_connection(self._behind)
        self._sockets += [client, server]
        for source, target in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(source, selectors.EVENT_READ, target)

    def _pass_on(self, source, target):
        with suppress(OSError):
            if data := source.recv(1 << 16):
                target.sendall(data)
                return
        for each in (source, target):
            self._selector.unregister(each)
            each.close()
