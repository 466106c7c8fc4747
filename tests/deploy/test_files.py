"""Each file of deploy/ passes its own tool, and they agree with one another."""

import re
import shlex
import shutil
import sys

import kubernetes_validate
import pytest
import yaml

from stepwell.workflows.engine.settings import Settings

from . import monitoring
from .image import instructions
from .tools import DEPLOY, ROOT, attempt, compose_services, copy_deploy, manifests, run

SERVICES = ("worker", "beat", "web", "flower")
UNITS = {path.name: path.read_text() for path in (DEPLOY / "systemd").glob("*.service")}


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    return copy_deploy(tmp_path_factory.mktemp("compose"))


@pytest.fixture(scope="module")
def services(deploy):
    return compose_services(deploy)


@pytest.fixture(scope="module")
def kubernetes():
    return manifests()


def pods(kubernetes):
    workloads = kubernetes["Deployment"] | kubernetes["Job"]
    return {name: each["spec"]["template"]["spec"] for name, each in workloads.items()}


def test_the_dockerfile_passes_hadolint_and_ends_without_root():
    run("hadolint", "--failure-threshold=style", DEPLOY / "Dockerfile")
    assert [rest for word, rest in instructions() if word == "USER"] == ["10001:10001"]


def test_the_builder_is_sent_what_is_copied_and_nothing_else():
    rules = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    copies = [rest for word, rest in instructions() if word == "COPY" and "--from" not in rest]
    copied = {source.split("/")[0] for rest in copies for source in rest.split()[:-1]}
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    links = {path.resolve() for path in (ROOT / "src/stepwell").iterdir() if path.is_symlink()}
    assert links <= {ROOT / name for name in copied}


def test_images_are_pinned_and_name_no_registry(services):
    bases = [rest.split()[0] for word, rest in instructions() if word == "FROM"]
    images = {*bases, *(each["image"] for each in services.values() if "image" in each)}
    for image in images - {"scratch", "base"}:
        assert re.fullmatch(r"[a-z]+:\d+(\.\d+)+-[a-z-]+", image)


def test_passwords_are_new_private_and_never_replaced(deploy, tmp_path):
    written = (deploy / ".env").read_text()
    both = written + (copy_deploy(tmp_path) / ".env").read_text()
    assert len(set(re.findall(r"^\w+_PASSWORD=([0-9a-f]{48})$", both, re.MULTILINE))) == 8
    assert len(set(re.findall(r"^STEPWELL_SECRET_KEY=([0-9a-f]{64})$", both, re.MULTILINE))) == 2
    assert (deploy / ".env").stat().st_mode & 0o777 == 0o600
    assert attempt("sh", deploy / "new-env.sh").returncode == 1
    assert (deploy / ".env").read_text() == written
    run("git", "check-ignore", DEPLOY / ".env", cwd=ROOT)


@pytest.mark.parametrize("name", ["POSTGRES", "DATABASE", "REDIS", "FLOWER"])
def test_compose_refuses_to_start_without_a_password(deploy, name):
    result = attempt("docker-compose", "config", cwd=deploy, env={f"{name}_PASSWORD": ""})
    assert result.returncode != 0
    assert f"{name}_PASSWORD is missing a value: run new-env.sh" in result.stderr


def test_compose_publishes_on_loopback_alone_and_keeps_its_data(services):
    published = {
        (name, port["host_ip"]) for name in services for port in services[name].get("ports", ())
    }
    assert published == {("web", "127.0.0.1"), ("flower", "127.0.0.1")}
    for name, folder in (("postgres", "/var/lib/postgresql/data"), ("redis", "/data")):
        assert ("volume", folder) in [(v["type"], v["target"]) for v in services[name]["volumes"]]


@pytest.mark.parametrize("version", ["1.31", "1.37"])
def test_the_manifests_fit_the_schemas_of_kubernetes(kubernetes, version):
    for kind in kubernetes.keys() - {"ScaledObject"}:  # which is KEDA's
        for manifest in kubernetes[kind].values():
            kubernetes_validate.validate(manifest, version, strict=True)


def test_every_pod_is_restricted_and_takes_its_urls_from_the_secret(kubernetes):
    assert "Secret" not in kubernetes
    assert pods(kubernetes).keys() == {"migrate", *SERVICES}
    for pod in pods(kubernetes).values():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        secret = {each["name"] for each in container["env"] if "valueFrom" in each}
        assert secret >= {"STEPWELL_DATABASE_URL", "STEPWELL_BROKER_URL", "STEPWELL_SECRET_KEY"}


def test_every_selector_finds_a_deployment(kubernetes):
    deployments = kubernetes["Deployment"]
    labels = {
        name: each["spec"]["template"]["metadata"]["labels"] for name, each in deployments.items()
    }
    for name, each in [*deployments.items(), *kubernetes["PodDisruptionBudget"].items()]:
        assert each["spec"]["selector"]["matchLabels"] == labels[name]
    assert kubernetes["Service"]["web"]["spec"]["selector"] == labels["web"]
    for policy, name in (("web", "web"), ("metrics", "worker")):
        assert (
            kubernetes["NetworkPolicy"][policy]["spec"]["podSelector"]["matchLabels"]
            == labels[name]
        )
    scaled = kubernetes["ScaledObject"]["worker"]["spec"]["scaleTargetRef"]["name"]
    assert "replicas" not in deployments[scaled]["spec"]  # or every apply would undo the scaling


def test_kubernetes_and_systemd_run_the_commands_of_compose(services, kubernetes):
    def started_by(unit):
        lines = re.findall(r"^ExecStart=\S+/(.*)", UNITS[f"stepwell-{unit}.service"], re.MULTILINE)
        return [line.replace("127.0.0.1", "0.0.0.0").split() for line in lines]

    containers = {name: pod["containers"][0] for name, pod in pods(kubernetes).items()}
    for name in SERVICES:
        command, variables = services[name]["command"], services[name]["environment"]
        assert containers[name]["args"] == command
        assert started_by(name) == [[word for word in command if "--concurrency" not in word]]
        given = {each["name"]: each["value"] for each in containers[name]["env"] if "value" in each}
        if "STEPWELL_PROBE_PORT" in variables:  # the kubelet asks from outside the pod
            assert given.pop("STEPWELL_PROBE_HOST") == "0.0.0.0"
        assert given.items() <= variables.items()
    release = [services[name]["command"] for name in ("migrate", "publish")]
    assert started_by("migrate") == release
    assert containers["migrate"]["args"][-1] == " && ".join(map(shlex.join, release))


def test_a_worker_is_given_longer_to_stop_than_a_step_may_take(services, kubernetes):
    timeout = "STEPWELL_STEP_TIMEOUT"
    (settings,) = kubernetes["ConfigMap"].values()
    minutes, seconds = re.findall(r"\d+", services["worker"]["stop_grace_period"])
    systemd = UNITS["stepwell-worker.service"] + (DEPLOY / "systemd/stepwell.env").read_text()
    for grace, longest in (
        (60 * int(minutes) + int(seconds), services["worker"]["environment"][timeout]),
        (pods(kubernetes)["worker"]["terminationGracePeriodSeconds"], settings["data"][timeout]),
        re.findall(rf"(?:TimeoutStopSec|{timeout})=(\d+)", systemd),
    ):
        assert int(grace) >= int(longest) + 30


def test_every_variable_is_a_setting():
    files = [path for path in DEPLOY.rglob("*") if path.is_file()]
    named = {name for path in files for name in re.findall(r"STEPWELL_(\w+)", path.read_text())}
    assert named - {"APP", *map(str.upper, Settings.model_fields)} == set()


def test_the_units_pass_systemd_analyze_and_are_confined(tmp_path):
    folder = shutil.copytree(DEPLOY / "systemd", tmp_path / "systemd")
    for name, text in UNITS.items():  # it looks for the program
        (folder / name).write_text(text.replace("/opt/stepwell/venv", sys.prefix))
    units = [folder / name for name in [*UNITS, "stepwell.target"]]
    result = attempt("systemd-analyze", "verify", *units)
    assert result.returncode == 0, result.stderr
    assert [line for line in result.stderr.splitlines() if "stepwell" in line] == []  # no warning
    # Without the shared drop-in, the exposure is over 90.
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", *units[:-1])


def test_the_alerts_pass_promtool_and_each_is_seen_to_fire():
    run("promtool", "check", "rules", "--lint-fatal", monitoring.ALERTS)
    tests = monitoring.ALERTS.with_suffix(".test.yaml")
    run("promtool", "test", "rules", tests)
    cases = yaml.safe_load(tests.read_text())["tests"]
    checks = [check for case in cases for check in case.get("alert_rule_test", ())]
    fired = {check["alertname"] for check in checks if check["exp_alerts"]}
    assert fired == {rule["alert"] for rule in monitoring.rules()}


def test_the_dashboards_queries_pass_promtool_and_its_panels_fill_the_grid(tmp_path):
    queries = [query for query, _ in monitoring.charted()]
    rules = [{"record": f"panel:{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "a", "rules": rules}]})
    )
    run("promtool", "check", "rules", tmp_path / "rules.yaml")

    places = [panel["gridPos"] for panel in monitoring.DASHBOARD["panels"]]
    cells = [
        (at["y"] + y) * 24 + at["x"] + x
        for at in places
        for y in range(at["h"])
        for x in range(at["w"])
    ]
    assert sorted(cells) == list(range(len(cells)))


def test_the_manual_lists_every_alert_with_its_delay():
    page = (ROOT / "docs/deployment.md").read_text()
    listed = re.findall(r"^\| `(Stepwell\w+)` \|.*\| (?:(\d+) min )?\|$", page, re.MULTILINE)
    assert listed == [(rule["alert"], rule.get("for", "")[:-1]) for rule in monitoring.rules()]
