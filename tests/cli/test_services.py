import base64
import json
import re
import signal
from http.client import HTTPConnection
from pathlib import Path

import pytest

from stepwell import Workflows
from tests.cli.support import until
from tests.support.graphs import chain, node, publish
from tests.support.servers import free_port

NAP = chain(node("nap", "delay", {"for": "PT1S"}))


def get(port, path, login=None):
    headers = (
        {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
    )
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_worker_and_beat_run_a_timer_and_log_nothing_about_it(background):
    worker = background("worker", "-c", "1", "-n", "one@here", APP="not.ours")
    beat = background("beat")
    wf = Workflows()
    assert wf.instances.wait(wf.start(publish(wf, "nap", NAP)).id, 60).status == "completed"

    assert "concurrency: 1 (prefork)" in worker.output
    assert worker.output.endswith("one@here ready.\n")
    assert beat.output.endswith("beat ready.\n")
    assert beat.stop(signal.SIGTERM) == 0


def test_a_gevent_worker_is_patched_before_the_app_is_imported(background):
    Path("green.py").write_text(
        "from gevent import monkey\nfrom stepwell import Workflows\n"
        "assert monkey.is_module_patched('socket')\nwf = Workflows()"
    )
    worker = background("--app", "green:wf", "worker", "-P", "gevent", "-l", "info")
    assert worker.expect(" ready.").output.count(" ready.") == 1


@pytest.mark.parametrize("command", ["worker", "beat"])
def test_a_service_refuses_an_unmigrated_database_or_a_wrong_option(cli, monkeypatch, command):
    wrong = cli(command, "--nonsense")
    assert (wrong.status, wrong.err.count("\n")) == (2, 1)
    assert "--nonsense" in wrong.err
    monkeypatch.setenv("STEPWELL_DATABASE_URL", "sqlite:///new.db")
    result = cli(command)
    assert result.status == 1
    assert result.err.startswith("error: not_migrated: ")


def test_a_log_or_pid_file_that_cannot_be_written_is_named(background):
    beats = [background("beat", "--quiet", name, "no/file") for name in ("-f", "--pidfile")]
    for beat in beats:
        assert beat.process.wait(60) == 1
        (message,) = beat.output.splitlines()
        assert message.startswith("error: unusable_file: ")
        assert "no/file" in message


def test_services_wait_for_a_database_and_broker_that_are_down(background):
    settings = {
        "STEPWELL_DATABASE_URL": f"postgresql://u:hunter2@127.0.0.1:{free_port()}/db",
        "STEPWELL_BROKER_URL": f"redis://:hunter2@127.0.0.1:{free_port()}/0",
    }
    worker, beat = background("worker", "-c", "1", **settings), background("beat", **settings)
    worker.expect("Cannot connect to redis")
    beat.expect("Trying again")
    for service in (worker, beat):
        assert service.output.startswith("warning: waiting for the database postgresql")
        assert "hunter2" not in service.output
        assert "Traceback" not in service.output
        assert service.process.poll() is None


def test_flower_makes_a_login_and_lists_visits_on_the_file_broker(background):
    Path("flowerconfig.py").write_text("address = '127.0.0.2'\nbasic_auth = []")
    port = free_port()
    worker = background("worker", "-c", "1", "-E")
    flower = background("flower", "--port", port).expect(f"http://127.0.0.1:{port}")
    login = ":".join(re.search(r"Log in as (\S+) with the password (\S+)", flower.output).groups())
    flower.expect("Connected to")
    worker.expect(" ready.")
    wf = Workflows()
    publish(wf, "empty", chain())

    def seen():
        instance_id = wf.instances.wait(wf.start("empty").id, 60).id
        tasks = json.loads(get(port, "/api/tasks", login)[1])
        return any(task.endswith(":done:1") for task in tasks) and instance_id

    until(seen)
    for path in ("/", "/tasks", "/api/tasks"):
        assert get(port, path)[0] == get(port, path, "stepwell:guess")[0] == 401
    (process,) = flower.family()
    listening = [each.laddr for each in process.net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]
    assert flower.stop(signal.SIGTERM) == 0


def test_flower_takes_the_users_login_out_of_its_arguments(background):
    port = free_port()
    flower = background("flower", "--basic-auth", "ada:hunter2", "--port", port).expect("Visit me")
    second = background("flower", "--port", port)
    assert get(port, "/api/tasks", "ada:hunter2") == (200, b"{}")
    (process,) = flower.family()
    assert "hunter2" not in " ".join(process.cmdline()) + flower.output

    second.expect(f"error: address_unavailable: Flower cannot listen on 127.0.0.1:{port}")
    assert second.process.wait() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--address 0.0.0.0", "login_required"),
        ("--address=", "login_required"),
        ("--basic-auth hunter2", "must be user:password"),
        ("debug", "--name=value"),
        ("--prot=1", "no option --prot"),
    ],
)
def test_flower_refuses_to_start_unsafely(cli, monkeypatch, options, message):
    for launcher in ("stepwell.cli.flower.run_celery", "os.execv"):
        monkeypatch.setattr(launcher, lambda *_: pytest.fail("Flower was started"))
    result = cli("flower", *options.split())
    assert result.status != 0
    assert message in result.err
    assert "hunter2" not in result.err
