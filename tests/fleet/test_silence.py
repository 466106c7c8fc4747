"""Silent connections, a stuck supervisor and a missing beat, under real workers."""

import psycopg

from tests.support.asking import fetch
from tests.support.graphs import node
from tests.support.relay import Relay
from tests.support.servers import free_port

from .waiting import until

TIMER = node("pause", "delay", {"for": "PT1S"})


def answers(status, port, path):
    return until(lambda: (got := fetch(port, path))[0] == status and got[1], f"{status} at {path}")


def test_work_resumes_when_a_proxy_stops_forwarding_the_open_connections(new_fleet, postgres):
    fleet = new_fleet(postgres, lease=6, env={"STEPWELL_DATABASE_TIMEOUT": "0.5"})
    variable = "STEPWELL_DATABASE_URL"
    with Relay(fleet.environment[variable]) as relay:
        fleet.environment[variable] = relay.url
        worker = fleet.staff()
        fleet.completed(fleet.start(node("pay", "t.pay")))
        relay.silence()
        run = fleet.start(TIMER, node("pay", "t.pay"))
        fleet.completed(run)
    assert fleet.receipts(run) == [1]
    worker.assert_log_exists("has been silent")


def test_a_worker_whose_supervisor_is_stuck_fails_both_probes(new_fleet, postgres):
    fleet, port = new_fleet(postgres, lease=1), free_port()
    fleet.worker(env={"STEPWELL_PROBE_PORT": str(port)})
    answers(200, port, "/readyz")
    with psycopg.connect(fleet.environment["STEPWELL_DATABASE_URL"]) as other:
        other.execute("LOCK stepwell_workers")
        for path in ("/healthz", "/readyz"):
            assert answers(503, port, path).startswith("its supervisor has been stuck in ")
    answers(200, port, "/healthz")


def test_a_worker_says_once_that_no_beat_runs_and_the_doctor_fails(new_fleet):
    fleet = new_fleet(None, lease=1)
    worker = fleet.worker()
    until(lambda: "Run `stepwell beat`" in worker.logs(), "the warning")
    diagnosis = fleet.wf.doctor()
    assert [each.code for each in diagnosis.findings if each.severity == "error"] == [
        "not_sweeping"
    ]

    fleet.beat()
    worker.assert_log_exists("Sweeps have come again")
    assert worker.logs().count("no sweep has come") == 1
