"""One run of the whole of compose.yaml. It is one test, as setting it up takes most of the time."""

import json
import os
import re
import shutil
import signal
from base64 import b64encode
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pytest
import redis
from celery import Celery

from stepwell import Workflows
from stepwell.cli import main
from tests.fleet.waiting import PATIENCE, until
from tests.support.asking import fetch, stays_alive
from tests.support.graphs import chain, node, template
from tests.support.servers import HOST

from . import monitoring
from .image import Image
from .stack import Stack
from .tools import compose_services, copy_deploy, manifests

LEASE = 3
SERVICES = ("worker", "beat", "web", "flower")
FLOWS = {
    "nap": chain(node("nap", "delay", {"for": "PT1S"})),
    "hold": chain(node("hold", "shop.hold")),
    "refuse": chain(node("refuse", "shop.refuse")),
}


def write_app(folder):
    assert main(["init", str(folder)]) == 0
    shutil.copy(Path(__file__).with_name("shop.py"), folder)
    for key, graph in FLOWS.items():
        (folder / f"flows/{key}.json").write_text(json.dumps(template(key, graph)))
    (folder / ".env").write_text("A_SECRET=of the developer's")
    (folder / "shop.py").chmod(0o600)
    return folder


@pytest.mark.timeout(600)
def test_the_services_of_the_compose_file_run_without_containers(tmp_path):
    deploy = copy_deploy(tmp_path)
    (deploy / "app.env").write_text(f"STEPWELL_LEASE={LEASE}")
    app = write_app(tmp_path / "my-app")
    services = compose_services(deploy, APP_FOLDER=str(app), STEPWELL_APP="shop:wf", WORKERS="1")
    image = Image(tmp_path, Path(services["worker"]["build"]["additional_contexts"]["app"]))
    assert not (image.workdir / ".env").exists()
    assert (image.workdir / "shop.py").stat().st_mode & 0o777 == 0o644
    built = sorted(image.workdir.rglob("*"))

    with Stack(services, image, tmp_path) as stack:
        stack.up()
        prometheus = stack.enter_context(monitoring.Prometheus(stack.port("worker", 9464)))
        settings = stack.services["worker"]["environment"]
        wf = Workflows(
            database_url=settings["STEPWELL_DATABASE_URL"],
            broker_url=settings["STEPWELL_BROKER_URL"],
        )
        stack.callback(wf.close)
        probes = Probes(stack)

        every_probe_passes(stack, probes)
        strangers_are_refused(stack)
        workflows_run(stack, wf)
        a_frozen_loop_is_not_alive(stack, probes)
        every_query_fits_the_metrics(stack, prometheus)
        a_database_outage_restarts_nothing(stack, probes)
        a_broker_outage_restarts_nothing(stack, probes)
        sigterm_lets_a_step_finish(stack, probes, wf, tmp_path)
        a_start_message_survives_a_kill_of_redis(stack, wf)
        every_service_stops_cleanly(stack)

    assert sorted(image.workdir.rglob("*")) == built, "a container's files are read-only"
    assert not Path(image.environment["HOME"]).exists()


class Probes:
    """Those of the Kubernetes manifests, whose containers have the ports of Compose's."""

    def __init__(self, stack):
        self._stack, self._deployments = stack, manifests()["Deployment"]

    def ask(self, name, kind, **options):
        (container,) = self._deployments[name]["spec"]["template"]["spec"]["containers"]
        request = container[f"{kind}Probe"]["httpGet"]
        (port,) = (each for each in container["ports"] if each["name"] == request["port"])
        local = self._stack.port(name, port["containerPort"])
        return fetch(local, request["path"], Host="10.1.2.3", **options)  # a pod's address

    def stay_alive(self, *names):
        stays_alive(LEASE, *(partial(self.ask, name, "liveness") for name in names))

    def wait_for(self, status, name, kind):
        until(lambda: self.ask(name, kind)[0] == status, f"{status} from {name}'s {kind} probe")


def every_probe_passes(stack, probes):
    for name in SERVICES:
        for kind in ("startup", "liveness", "readiness"):
            probes.wait_for(200, name, kind)
        stack.wait_until_healthy(name)


def strangers_are_refused(stack):
    def flower(path, login):
        basic = f"Basic {b64encode(login.encode()).decode()}"
        return fetch(stack.port("flower", 5555), path, Authorization=basic)[0]

    for path in ("/", "/api/tasks"):
        assert fetch(stack.port("flower", 5555), path)[0] == flower(path, "operator:guess") == 401
        assert flower(path, stack.services["flower"]["environment"]["FLOWER_BASIC_AUTH"]) == 200
    for path in ("/api/instances", "/metrics"):
        assert fetch(stack.port("web", 8000), path)[0] == 401
    assert "token=" not in stack.processes["web"].logs()
    assert stack.postgres.refuses("postgres")
    assert stack.postgres.refuses("stepwell")
    with redis.Redis(HOST, stack.redis.port) as stranger, pytest.raises(redis.AuthenticationError):
        stranger.ping()


def workflows_run(stack, wf):
    bearer = f"Bearer {wf.tokens.create('ada', 'operator').secret}"
    ids = {}
    for key, data in (("expense", {"amount": 12}), ("nap", {}), ("refuse", {})):
        body = {"definition": key, "input": data}
        status, text = fetch(
            stack.port("web", 8000), "/api/instances", body=body, Authorization=bearer
        )
        assert status == 201, text
        ids[key] = json.loads(text)["id"]
    (request,) = until(lambda: wf.approvals.pending(user="ada"), "a request for approval")
    approval = stack.execute("web", "stepwell", "approvals", "approve", request.id, "--user=ada")
    assert approval.returncode == 0, approval.stderr

    ended = {key: wf.instances.wait(each, PATIENCE) for key, each in ids.items()}
    assert list(ended["expense"].path) == ["claim", "review", "pay", "paid"]
    assert [each.status for each in ended.values()] == ["completed", "completed", "failed"]
    wf.start("expense", input={"amount": 5})  # so that one is active


def every_query_fits_the_metrics(stack, prometheus):
    def scrape():
        status, text = fetch(stack.port("worker", 9464), "/metrics")
        return status == 200 and "stepwell_instance_failures_total{" in text and text

    metrics = monitoring.exported(until(scrape))
    misspelt = 'max by (owner) (stepwell_backlog{queue="q"}) + stepwell_backlogs'
    assert monitoring.unknown_in(misspelt, metrics) == {"owner", "queue=q", "stepwell_backlogs"}
    charted = dict(monitoring.charted())
    for query in [*charted, monitoring.scaled_by(), *(rule["expr"] for rule in monitoring.rules())]:
        assert not monitoring.unknown_in(query, metrics), query
    variable = monitoring.DASHBOARD["templating"]["list"][1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
    assert label in metrics[metric]

    for query, legend in charted.items():
        for series in until(lambda query=query: prometheus.ask(query), f"data for {query}"):
            assert series["metric"].keys() == set(re.findall(r"{{(\w+)}}", legend)), query
    assert len(prometheus.ask(monitoring.scaled_by())) == 1


@contextmanager
def frozen(stack, names):
    """Their main processes only. The worker's supervisor, which answers its probes, runs on."""
    for name in names:
        os.kill(stack.processes[name].pid, signal.SIGSTOP)
    yield
    for name in names:
        os.kill(stack.processes[name].pid, signal.SIGCONT)


def a_frozen_loop_is_not_alive(stack, probes):
    with frozen(stack, SERVICES):
        for name in ("beat", "web", "flower"):
            assert probes.ask(name, "liveness", timeout=0.5) == (None, "timed out")
        probes.wait_for(503, "worker", "liveness")
        assert "main loop has not turned" in probes.ask("worker", "readiness")[1]
        assert not stack.is_healthy("worker")
    for name in SERVICES:
        probes.wait_for(200, name, "readiness")


def a_database_outage_restarts_nothing(stack, probes):
    stack.postgres.stop()
    assert not stack.is_healthy("postgres")
    for name in ("worker", "web"):
        assert probes.ask(name, "readiness")[0] == 503
        assert not stack.is_healthy(name)
        probes.wait_for(200, name, "liveness")
    stack.postgres.start()
    for name in ("worker", "web"):
        probes.wait_for(200, name, "readiness")


def a_broker_outage_restarts_nothing(stack, probes):
    stack.redis.stop()
    assert not stack.is_healthy("redis")
    for name in ("worker", "beat"):
        assert probes.ask(name, "readiness") == (503, "the broker does not answer\n")
        assert not stack.is_healthy(name)
    probes.stay_alive("worker", "beat")
    stack.redis.start()
    for name in ("worker", "beat"):
        probes.wait_for(200, name, "readiness")


def sigterm_lets_a_step_finish(stack, probes, wf, folder):
    started = wf.start("hold", input={"folder": str(folder)})
    until((folder / "held").exists, "a running step")
    worker = stack.processes["worker"]
    worker.terminate()
    until(lambda: "shutting down" in probes.ask("worker", "readiness")[1], "a stopping worker")
    probes.stay_alive("worker")
    (folder / "released").touch()

    assert worker.wait() == 0
    attempts = [step for step in wf.instances.get(started.id).steps if step.node == "hold"]
    assert [(step.attempt, step.status) for step in attempts] == [(1, "completed")]


def a_start_message_survives_a_kill_of_redis(stack, wf):
    url = wf.settings.broker_url
    with Celery(broker=url, set_as_current=False) as producer:
        start = {"definition": "nap", "key": "sent-before-the-kill"}
        producer.send_task("stepwell.start", kwargs=start, queue="stepwell")
    stack.redis.stop()
    stack.redis.start()
    assert wf.instances.count(key=start["key"]) == 0
    stack.start("worker")

    (instance,) = until(lambda: list(wf.instances.list(key=start["key"])), "the start")
    assert wf.instances.wait(instance.id, PATIENCE).status == "completed"
    # A kill cannot show that writes reach the disk, nor what a full Redis does.
    wanted = {"appendfsync": "always", "maxmemory-policy": "noeviction"}
    with closing(redis.Redis.from_url(url, decode_responses=True)) as client:
        assert client.config_get(*wanted) == wanted


def every_service_stops_cleanly(stack):
    for name in SERVICES:
        stack.processes[name].terminate()
    for name in SERVICES:
        # uvicorn ends by the signal itself, once its requests have finished.
        assert stack.processes[name].wait() == (-signal.SIGTERM if name == "web" else 0), name
        assert not stack.is_healthy(name)
