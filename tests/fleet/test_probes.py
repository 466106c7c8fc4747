"""The probes in the cases that the run of the whole deployment does not reach."""

import socket

import pytest

from tests.support.asking import fetch, stays_alive
from tests.support.graphs import node
from tests.support.servers import HOST, free_port

from .waiting import until

LEASE = 2

HANGING = """
import os, time
from celery import beat

class Scheduler(beat.Scheduler):
    def tick(self):
        while os.path.exists("hang"):
            time.sleep(0.05)
        return super().tick()
"""


def answers(status, port, path):
    return until(lambda: (got := fetch(port, path))[0] == status and got[1], f"{status} at {path}")


@pytest.mark.parametrize("pool", ["solo", "gevent"])
def test_a_worker_whose_pool_is_full_stays_alive(new_fleet, pool):
    fleet, port = new_fleet(None, lease=LEASE), free_port()
    fleet.worker(f"--pool={pool}", env={"STEPWELL_PROBE_PORT": str(port)})
    answers(200, port, "/readyz")
    fleet.called(fleet.start(node("pay", "t.pay_then_hold")))

    stays_alive(LEASE, lambda: fetch(port, "/healthz"))
    assert fetch(port, "/metrics")[0] == 404


def test_a_beat_whose_loop_hangs_is_not_alive(new_fleet, tmp_path):
    (tmp_path / "hanging.py").write_text(HANGING)
    fleet, port = new_fleet(None, lease=LEASE), free_port()
    command = ("-A", "stepwell", "beat", "--scheduler=hanging:Scheduler")
    fleet.celery(*command, env={"STEPWELL_PROBE_PORT": str(port)})
    answers(200, port, "/readyz")

    (tmp_path / "hang").touch()
    assert answers(503, port, "/healthz").startswith("its main loop has not turned for ")
    (tmp_path / "hang").unlink()
    answers(200, port, "/healthz")


def test_a_beat_inside_a_worker_leaves_the_port_to_the_worker(new_fleet):
    fleet = new_fleet(None, probe_port=free_port())
    fleet.worker("--beat")
    fleet.completed(fleet.start(node("pause", "delay", {"for": "PT1S"})))
    answers(200, fleet.wf.settings.probe_port, "/readyz")


def test_a_worker_or_beat_whose_port_is_taken_does_not_start(new_fleet):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        fleet = new_fleet(None, probe_port=port)
        for process in (fleet.beat(), fleet.worker().container):
            assert process.wait() == 1
            assert f"cannot_listen: STEPWELL_PROBE_PORT: {HOST} port {port}" in process.logs()
            assert "Traceback" not in process.logs()
