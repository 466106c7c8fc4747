import json
import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import httpx
import pytest

from stepwell import Workflows
from tests.cli.support import ROOT, is_alive, until
from tests.support.graphs import chain, node, template
from tests.support.servers import free_port

STUCK = """
import pathlib, time
from stepwell import Workflows
wf = Workflows()

@wf.step("app.hang")
def hang(ctx):
    pathlib.Path("hanging").touch()
    time.sleep(600)
"""


def write_flow(graph):
    Path("flows").mkdir(exist_ok=True)
    Path("flows/a.json").write_text(json.dumps(template("a", graph)))


def test_dev_publishes_each_change_and_outlives_a_fault(background, monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", "sqlite:///unmigrated.db")
    write_flow(chain())
    dev = background("dev", "--port=0").expect("a: published from flows/a.json").expect("Ready")
    wf = Workflows()
    url, secret = re.search(r"(http://\S+)/#/sign-in\?token=(\w+)", dev.output).groups()
    answer = httpx.post(f"{url}/sign-in", json={"token": secret}, trust_env=False, timeout=60)
    assert answer.status_code == 204

    write_flow(chain(node("nap", "dealy")))
    dev.expect('did you mean "delay"?')
    write_flow(chain(node("nap", "delay", {"for": "PT2S"})))
    until(lambda: wf.definitions.get("a").version == 2)
    instance_id = wf.start("a").id
    dev.expect(f"{instance_id} completed at done")

    told = [line.partition(f" a {instance_id} ")[2] for line in dev.output.splitlines()[-4:]]
    assert told[1].startswith("Waits at nap until ")
    assert told[:1] + told[2:] == ["started", "nap: done", "completed at done"]
    assert dev.output.count("dealy") == 1
    family = dev.family()
    os.killpg(dev.process.pid, signal.SIGINT)  # as a terminal does
    assert dev.process.wait(30) == 0
    assert dev.output.endswith("Stopped.\n")
    assert "Traceback" not in dev.output
    until(lambda: not any(map(is_alive, family)))


def test_a_killed_dev_leaves_nothing_behind_even_with_a_step_that_hangs(background):
    Path("stuck.py").write_text(STUCK)
    write_flow(chain(node("hang", "app.hang")))
    dev = background("dev", "--app", "stuck:wf").expect("Ready")
    Workflows().start("a")
    until(Path("hanging").exists)
    assert len(dev.family()) >= 7

    dev.stop(signal.SIGKILL)

    until(lambda: not any(map(is_alive, dev.family())))


def test_dev_ends_when_its_worker_dies(background):
    dev = background("dev").expect("Ready")
    (guard,) = [
        each for each in dev.family() if {"stepwell.cli.guard", "worker"} <= set(each.cmdline())
    ]
    guard.children()[0].kill()
    assert dev.process.wait(30) == 1
    assert dev.output.endswith("error: service_stopped: the worker stopped with status 137\n")
    until(lambda: not any(map(is_alive, dev.family())))


def test_dev_refuses_a_missing_folder(cli):
    assert cli("dev", "flws") == (1, "", "error: source_missing: there is no folder flws\n")


@pytest.fixture
def refunds():
    shutil.copytree(ROOT / "examples/refunds", ".", dirs_exist_ok=True)
    yield
    sys.modules.pop("shop", None)


def test_the_manuals_commands_run_the_example(cli, background, monkeypatch, refunds):
    monkeypatch.setenv("FLOWER_PORT", str(free_port()))
    blocks = (ROOT / "docs/cli.md").read_text().split("```sh\n")[1:]
    ready = {"dev": "Ready", "worker": "ready.", "beat": "ready.", "flower": "Visit me"}
    ready["demo"] = "Completed"
    running, last_id = {}, None
    for line in (line for block in blocks for line in block.partition("```")[0].splitlines()):
        program, *arguments = shlex.split(line.replace("$ID", str(last_id)), comments=True)
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif arguments[0] in ready:
            running[arguments[0]] = background(*arguments)
            if arguments[0] == "dev":
                running["dev"].expect("Ready")
        else:
            result = cli(*arguments)
            assert (result.status, result.err) == (int(line.endswith("# fails")), ""), line
            if arguments[0] == "start":
                last_id = result.out.split()[1]
    for name, command in running.items():
        command.expect(ready[name])

    instances = Workflows().instances
    until(lambda: all(each.ended_at for each in instances.list()))
    ended = {each.input["order"]: each for each in instances.list(definition="refund")}
    assert {
        order: (each.status, each.node) for order, each in ended.items() if order != "A-20"
    } == {
        "A-17": ("completed", "paid"),
        "A-18": ("completed", "paid"),
        "A-19": ("completed", "paid"),
        "B-1": ("failed", "pay"),
    }
    assert ended["A-18"].path == ["start", "large", "review", "approved", "pay", "paid"]
    assert ended["A-18"].steps[4].output == {"receipt": "A-18/640.50"}
    assert ended["A-20"].cancel_reason == "Asked twice"
    running["dev"].process.terminate()
    running["dev"].expect("Stopping the worker and beat")


def test_the_readmes_first_workflow_runs_as_written(background):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", readme, re.DOTALL))
    Path("flows").mkdir()
    Path("shop.py").write_text(blocks["python"])
    Path("flows/onboarding.json").write_text(blocks["json"])
    dev, start = (shlex.split(line)[1:] for line in blocks["sh"].splitlines())
    background(*dev).expect("Ready")
    background(*start).expect("completed")
    (instance,) = Workflows().instances.list()
    assert instance.steps[2].output == {"greeting": "Hello, Ada"}
