"""A real worker and the real Flower."""

import json
from base64 import b64encode
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.fleet.fleet import Fleet, attempts
from tests.fleet.flower import Flower
from tests.fleet.waiting import until
from tests.support.graphs import node
from tests.upkeep.support import rows_with
from tests.webhooks_out.receiver import answer

from .support import BEARER, SECRET, as_json, redirect


@pytest.fixture
def reachable():
    """This test also connects to the Redis and the Flower that it starts."""
    return set()


def test_a_secret_is_nowhere_in_the_database_logs_spans_or_flower(
    tmp_path, postgres, receiver, origin
):
    spellings = [SECRET, quote(SECRET, safe=""), b64encode(SECRET.encode()).decode()]
    echo = "heard " + " ".join(spellings)
    receiver.answers.extend(
        [
            answer(500, echo.encode()),
            as_json({"echo": echo}, Link=echo),
            lambda handler: handler.wfile.write(f"{echo}\r\n\r\n".encode()),
            redirect(f"ftp://{echo}"),
        ]
    )
    pay = {"secret": "pay"}
    config = {"method": "POST", "url": origin, "headers": BEARER, "query": {"k": pay}, "body": pay}
    with closing(Fleet(tmp_path, postgres=postgres)) as fleet:
        fleet.wf.secret("pay", lambda owner: None, hosts=[origin])
        flower = Flower(fleet)
        env = {
            "STEPWELL_APP": "tests.http_calls.app:wf",
            "STEPWELL_ALLOWED_NETWORKS": json.dumps(["127.0.0.1/32"]),
            "PAY_ORIGIN": origin,
        }
        worker = fleet.worker("-E", "-ldebug", "--heartbeat-interval=1", env=env)
        worker.ready()
        flower.ready()
        until(lambda: b"true" in flower.get("/api/workers?status=1")[1], "a Flower that listens")
        nodes = node("a", "stepwell.http", config), node("b", "stepwell.http", config)
        run = fleet.start(*nodes, owner="acme")

        def ended_after_a_sweep():
            fleet.wf.fleet.publisher.send_sweep()  # as beat would
            return fleet.wf.instances.get(run).ended_at

        until(ended_after_a_sweep)
        instance = fleet.ended(run)
        assert attempts(instance, "a") == ["bad_status:500", "completed"]
        assert attempts(instance, "b") == ["connection_failed", "redirect_refused"]
        assert [request.json for request in receiver.requests] == [SECRET] * 4
        until(lambda: b"redirect_refused" in flower.get("/api/tasks")[1], "the last failure")
        seen = (flower.get("/api/tasks")[1] + flower.get("/api/workers?refresh=1")[1]).decode()
        worker.container.terminate()
        worker.container.wait()
        logs = "".join(process.logs() for process in fleet.processes)

        hidden = "heard [redacted] [redacted] [redacted]"
        assert hidden in seen
        assert hidden in logs
        assert '{"name": "visit ' in logs
        assert rows_with(fleet.wf, hidden)
        beginnings = [each[:7] for each in spellings]
        assert rows_with(fleet.wf, *beginnings) == {}
        assert [each for each in beginnings if each in seen + logs] == []
