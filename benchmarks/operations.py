"""Times each public operation through each interface, on small and large inputs.

python -m benchmarks.operations
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from celery import Celery
from fastapi.testclient import TestClient
from standardwebhooks import Webhook

from stepwell import Workflows
from tests.support.servers import Postgres, Redis

from . import stepwell_engine

SMALL = {"id": 1}
LARGE = {"lines": [{"sku": f"A-{n}", "count": n, "note": "x" * 60} for n in range(2000)]}  # 200 KB
Row = tuple[str, str, float, float]


def median_ms(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:]) * 1000


def template(key: str, conditions: int) -> dict[str, Any]:
    """That many conditions in a row, and then a wait that never ends."""
    when = {"field": "now", "op": "after", "value": "2000-01-01"}
    names = [*(f"c{n}" for n in range(conditions)), "wait"]
    nodes = [
        {"id": "start", "type": "trigger", "config": {"trigger": "manual"}},
        *({"id": name, "type": "condition", "config": {"when": when}} for name in names[:-1]),
        {"id": "wait", "type": "wait", "config": {"event": "never"}},
        {"id": "done", "type": "end"},
    ]
    edges = [
        {"from": "start", "to": names[0]},
        {"from": "wait", "to": "done", "outcome": "received"},
    ]
    for name, following in itertools.pairwise(names):
        edges += [{"from": name, "to": following, "outcome": each} for each in ("true", "false")]
    return {
        "schema": "roundly.workflows.template/v1",
        "definition": {"key": key, "name": key},
        "graph": {"schema": "roundly.workflows.graph/v1", "nodes": nodes, "edges": edges},
    }


def waiting(wf: Workflows, key: str) -> str:
    instance_id = wf.start(key).id
    assert instance_id is not None
    while wf.instances.get(instance_id).status != "waiting":
        time.sleep(0.005)
    return instance_id


def through_python(wf: Workflows) -> Iterator[Row]:
    def row(name: str, call: Callable[[Any], object], small: Any, large: Any) -> Row:
        return (
            "Python",
            name,
            median_ms(lambda: call(small), 20),
            median_ms(lambda: call(large), 20),
        )

    keys = (f"new-{n}" for n in itertools.count())
    short, long = waiting(wf, "short"), waiting(wf, "long")
    graphs = [template("any", size)["graph"] for size in (2, 497)]
    yield row("validate: 5 or 500 nodes", wf.validate, *graphs)
    yield row(
        "publish: 5 or 500 nodes",
        lambda n: wf.definitions.sync(template(next(keys), n), True),
        2,
        497,
    )
    yield row("dry run: 5 or 193 nodes", wf.dry_run, "short", "long")
    yield row("start: 8 B or 200 KB", lambda data: wf.start("short", input=data), SMALL, LARGE)
    yield row("emit: 8 B or 200 KB", lambda data: wf.emit("other", data), SMALL, LARGE)
    yield row("signal: 8 B or 200 KB", lambda data: wf.signal(short, "other", data), SMALL, LARGE)
    yield row("get: 4 or 192 steps", wf.instances.get, short, long)
    for _ in range(200):
        wf.start("short")
    yield row("list: 10 or 200", lambda n: wf.instances.list(limit=n), 10, 200)
    spare = {key: [waiting(wf, key) for _ in range(21)] for key in ("short", "long")}
    yield row(
        "cancel: 4 or 192 steps", lambda key: wf.instances.cancel(spare[key].pop()), "short", "long"
    )

    def pause_and_resume(filters: Any) -> None:
        wf.instances.bulk.pause(**filters)
        wf.instances.bulk.resume(**filters)

    for size in (1, 20):
        wf.start_many([{"definition": "short", "owner": f"of-{size}"}] * size)
    yield row(
        "pause and resume in bulk: 1 or 20", pause_and_resume, {"owner": "of-1"}, {"owner": "of-20"}
    )


def through_celery(wf: Workflows, broker_url: str) -> Iterator[Row]:
    producer, keys = Celery(broker=broker_url, set_as_current=False), itertools.count()

    def start(data: Any) -> None:
        key = f"task-{next(keys)}"
        keywords = {"definition": "short", "input": data, "key": key}
        producer.send_task("stepwell.start", kwargs=keywords, queue="stepwell")
        while not wf.instances.count(key=key):
            time.sleep(0.001)

    name = "start, until stored: 8 B or 200 KB"
    yield (
        "Celery task",
        name,
        median_ms(lambda: start(SMALL), 20),
        median_ms(lambda: start(LARGE), 20),
    )


def through_commands(wf: Workflows, broker_url: str, folder: Path) -> Iterator[Row]:
    url = wf.database_url.render_as_string(hide_password=False)
    environment = {**os.environ, "STEPWELL_DATABASE_URL": url, "STEPWELL_BROKER_URL": broker_url}

    def timed(*arguments: str) -> float:
        command = [sys.executable, "-m", "stepwell", *arguments]
        return median_ms(
            lambda: subprocess.run(
                command, env=environment, cwd=folder, check=True, capture_output=True
            ),
            3,
        )

    files = {
        "small": SMALL,
        "large": LARGE,
        "few": template("few", 2),
        "many": template("many", 497),
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    yield "CLI", "validate: 5 or 500 nodes", timed("validate", "few"), timed("validate", "many")
    small, large = (timed("start", "short", "--input", f"@{name}") for name in ("small", "large"))
    yield "CLI", "start: 8 B or 200 KB", small, large
    short, long = (timed("show", waiting(wf, key)) for key in ("short", "long"))
    yield "CLI", "show: 4 or 192 steps", short, long


def through_http(wf: Workflows) -> Iterator[Row]:
    """In this process, so without the network."""
    hooked = template("hooked", 2)
    trigger = {"trigger": "webhook", "idempotency": {"from": "header:Webhook-Id"}}
    hooked["graph"]["nodes"][0]["config"] = trigger
    wf.definitions.sync(hooked, publish=True)
    hook, ids = wf.hooks.get("hooked"), (f"d{n}" for n in itertools.count())
    signer = Webhook(hook.secret or "")

    def deliver(client: TestClient, body: str) -> None:
        delivery, now = next(ids), datetime.now(UTC)
        headers = {
            "webhook-id": delivery,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(delivery, now, body),
        }
        client.post(hook.path, content=body, headers=headers).raise_for_status()

    with TestClient(wf.asgi()) as client:
        small, large = (
            median_ms(partial(deliver, client, json.dumps(data)), 20) for data in (SMALL, LARGE)
        )
    yield "HTTP", "signed webhook: 8 B or 200 KB", small, large


def main() -> None:
    with (
        Postgres() as postgres,
        Redis() as broker,
        stepwell_engine.running(postgres, broker) as engine,
        tempfile.TemporaryDirectory() as folder,
    ):
        wf = engine.wf
        for key, conditions in (("short", 2), ("long", 190)):
            wf.definitions.sync(template(key, conditions), publish=True)
        print("| Through | Operation | Small, ms | Large, ms |\n|---|---|---|---|")
        for through, name, small, large in itertools.chain(
            through_python(wf),
            through_celery(wf, broker.url),
            through_http(wf),
            through_commands(wf, broker.url, Path(folder)),
        ):
            print(f"| {through} | {name} | {small:.1f} | {large:.1f} |", flush=True)


if __name__ == "__main__":
    main()
