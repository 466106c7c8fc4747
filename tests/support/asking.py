"""Asking a server of our own over HTTP."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection

from .servers import HOST, PATIENCE


def fetch(port, path, *, body=None, timeout=PATIENCE, **headers):
    """The status and the text; the status is None if there is no answer."""
    if body is not None:
        body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
    with closing(HTTPConnection(HOST, port, timeout=timeout)) as connection:
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError as error:
            return None, str(error)


def stays_alive(lease, *probes):
    """Each liveness probe passes for longer than a silent process would."""
    end = time.monotonic() + lease + 0.5
    while time.monotonic() < end:
        for probe in probes:
            assert probe() == (200, "ok\n")
        time.sleep(0.25)
