"""Each example, run by the commands on its page."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from textwrap import dedent

import httpx
import pytest
from sqlalchemy import make_url

from stepwell import Workflows
from tests.fleet.processes import LocalProcess
from tests.fleet.waiting import PATIENCE, until
from tests.support.servers import Redis, free_port

ROOT = Path(__file__).resolve().parents[2]
# Once there is a file called "doom", it dies between a commit and its message to the workers.
MORTAL_UVICORN = """
import os, signal, uvicorn
from stepwell.tasks.publisher import Publisher
send = Publisher.send
def send_or_die(*arguments):
    if os.path.exists("doom"):
        os.kill(os.getpid(), signal.SIGKILL)
    return send(*arguments)
Publisher.send = send_or_die
uvicorn.main()
"""


def blocks(framework, language):
    page = (ROOT / "docs" / f"{framework}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(framework, tmp_path):
    return shutil.copytree(ROOT / "examples" / f"{framework}_app", tmp_path / "example")


@pytest.fixture
def environment(postgres_url):
    url = make_url(postgres_url)
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SHOP_DATABASE_URL": str(url.set(drivername="postgresql+asyncpg")),
        "PGDATABASE": url.database,
        "PGHOST": url.host,
        "PGPORT": str(url.port),
        "PGUSER": url.username,
    }


def shell(script, folder, environment):
    ran = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


@pytest.mark.parametrize("framework", ["django", "fastapi"])
def test_the_pages_listings_are_from_the_example(framework, folder):
    for block in blocks(framework, "python"):
        name, *lines = block.splitlines()
        source = (folder / name.removeprefix("# ")).read_text()
        assert "".join(map(dedent, lines)) in "".join(map(dedent, source.splitlines()))


@pytest.mark.parametrize("framework", ["django", "fastapi"])
def test_an_order_and_its_start_commit_together(framework, folder, environment, postgres_url):
    setup, services, requests, *_ = blocks(framework, "sh")
    worker, beat, web = (shlex.split(line)[1:] for line in services.splitlines())
    order = json.loads(shlex.split(requests)[3])

    def is_up():
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return client.get("/orders/1").status_code == 404

    with ExitStack() as stack:
        environment["SHOP_BROKER_URL"] = stack.enter_context(Redis()).url
        shell(setup, folder, environment)
        for name, arguments in {"worker": worker, "beat": beat}.items():
            process = LocalProcess(name, arguments, folder, environment)
            stack.callback(process.teardown)
            stack.callback(lambda process=process: print(process.logs()))
        port = free_port()
        command = [sys.executable, "-c", MORTAL_UVICORN, *web, f"--port={port}"]
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
        stack.callback(server.kill)
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False
        )
        stack.enter_context(client)
        until(is_up)
        wf = stack.enter_context(closing(Workflows(database_url=postgres_url)))

        assert client.post("/orders", json=order).json() == {"id": 1}
        until(lambda: client.get("/orders/1").json()["checkout"] == "waiting")
        client.post("/orders/1/payment").raise_for_status()
        end = {"state": "confirmed", "invoices": [450], "receipt_sent": True}
        until(lambda: client.get("/orders/1").json() == end | {"checkout": "completed"})

        refused = client.post("/orders", json=order | {"lines": [{"item": "Tea", "cents": -1}]})
        assert (refused.status_code, client.get("/orders/2").status_code) == (422, 404)
        assert wf.instances.count() == 1
        assert "code" in client.post("/workflows/hooks/unknown").json()["error"]

        (folder / "doom").touch()
        with pytest.raises(httpx.TransportError):
            client.post("/orders", json=order)
        assert server.wait() == -signal.SIGKILL
        until(lambda: wf.instances.count(subject=("order", 3), status="waiting"))


@pytest.mark.parametrize("framework", ["django"])
@pytest.mark.parametrize("engine", ["postgresql", "sqlite3"])
def test_djangos_test_runner_runs_the_harness(framework, folder, environment, engine):
    with (folder / "shop" / "settings.py").open("a") as settings:
        settings.write(f'DATABASES["default"]["ENGINE"] = "django.db.backends.{engine}"\n')
    (folder / "orders" / "test_committing.py").write_text(
        "from django.test import SimpleTestCase, TransactionTestCase\n"
        "from .flows import wf\n"
        "from .tests import CheckoutTests as Rolled\n"
        "class Committing(TransactionTestCase):\n"
        "    setUp, test = Rolled.setUp, Rolled.test_a_paid_order_is_confirmed\n"
        "del Rolled\n"
        "class WithNoDatabase(SimpleTestCase):\n"
        "    def test(self):\n"
        "        self.assertRaisesRegex(AssertionError, 'not allowed', wf.instances.count)\n"
    )
    printed = shell(blocks(framework, "sh")[-1], folder, environment)
    assert "Ran 4 tests" in printed
    assert "Traceback" not in printed
