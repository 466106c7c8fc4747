"""Flower on loopback, read through its API."""

import json
import secrets
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

from tests.support.servers import HOST, free_port

from . import manual
from .waiting import PATIENCE, until


class Flower:
    """Started by the manual's command."""

    def __init__(self, fleet):
        self._port, self._login = free_port(), f"ops:{secrets.token_hex(8)}"
        (arguments,) = manual.commands("flower")
        arguments = [each.replace("$FLOWER_LOGIN", self._login) for each in arguments]
        self._process = fleet.celery(*arguments, f"--port={self._port}", name="flower")

    def ready(self):
        until(lambda: "Connected to" in self._process.logs(), "a connected Flower")

    def get(self, path, *, login=True):
        headers = {"Authorization": f"Basic {b64encode(self._login.encode()).decode()}"}
        with closing(HTTPConnection(HOST, self._port, timeout=PATIENCE)) as connection:
            connection.request("GET", path, headers=headers if login else {})
            response = connection.getresponse()
            return response.status, response.read()

    def visits(self, instance_id):
        """By `node:visit`."""
        status, body = self.get(f"/api/tasks?search={instance_id}")
        assert status == 200, body
        prefix = f"wf:{instance_id}:"
        tasks = json.loads(body)
        assert all(task_id.startswith(prefix) for task_id in tasks), list(tasks)
        return {task_id.removeprefix(prefix): task for task_id, task in tasks.items()}
