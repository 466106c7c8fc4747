"""Times the HTTP API over a real connection, among a million instances.

python -m benchmarks.http_api [--instances N]

Exits with 1 if a list, a count, the overview or an overlay takes 100 ms or more.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import httpx

from stepwell import Workflows
from tests.support.filling import id_of_copy
from tests.support.servers import free_port

from .paging import YEAR, all_filters, filled
from .stepwell_flows import template
from .timing import median_ms

TARGET_MS = 100
PAGE = 100
Query = dict[str, Any]


@contextmanager
def serving(wf: Workflows) -> Iterator[httpx.Client]:
    url = wf.database_url.render_as_string(hide_password=False)
    port, token = free_port(), wf.tokens.create("benchmark", "operator").secret
    # No worker runs, so a call's time does not include the steps that it causes.
    settings = {"STEPWELL_DATABASE_URL": url, "STEPWELL_BROKER_URL": "memory://"}
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STEPWELL_")} | settings
    command = [sys.executable, "-m", "stepwell", "serve", "--port", str(port)]
    base, headers = f"http://127.0.0.1:{port}/api", {"Authorization": f"Bearer {token}"}
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server,
        httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False) as client,
    ):
        try:
            _await_start(server, client)
            yield client
        finally:
            server.terminate()


def _await_start(server: "subprocess.Popen[bytes]", client: httpx.Client) -> None:
    give_up = time.monotonic() + 60
    while True:
        try:
            client.get("/me").raise_for_status()
            return
        except httpx.ConnectError:
            if server.poll() is not None or time.monotonic() > give_up:
                raise
            time.sleep(0.1)


def timed(send: Callable[[], httpx.Response]) -> float:
    return median_ms(lambda: send().raise_for_status(), 3)


def queries(model: str, began: datetime) -> dict[str, list[Query]]:
    """The filters of the paging benchmark, as HTTP spells them."""
    stored = all_filters(model, "", began)
    names = {"parent_id": "parent", "failure_code": "failure"}
    spelled = {
        kind: [
            {names.get(name, name): str(value) for name, value in each.items()} for each in cases
        ]
        for kind, cases in stored.items()
        if kind not in ("version", "flag")
    }
    return {
        "none": [{}],
        **spelled,
        "version": [{"definition": "model", "version": 1}],
        "paused": [{"paused": True}],
        "overdue": [{"overdue": True}],
        "ended": [  # as the overview links to them
            {"ended_since": (began + YEAR - timedelta(days=days)).isoformat(), "status": status}
            for days in (1, 28)
            for status in ("completed", "failed")
        ],
        "search": [{"search": text} for text in ("common", "7", id_of_copy(model, 7), "absent")],
    }


def time_reads(client: httpx.Client, model: str, began: datetime, deep: str) -> float:
    """Gives the slowest."""

    def slowest(path: str, cases: list[Query], **more: Any) -> float:
        return max(timed(partial(client.get, path, params=each | more)) for each in cases)

    worst = 0.0
    print("| Filter | First page, ms | Deep page, ms | Count, ms |\n|---|---|---|---|")
    for kind, cases in queries(model, began).items():
        row = [
            slowest("/instances", cases, limit=PAGE),
            slowest("/instances", cases, limit=PAGE, cursor=deep),
            slowest("/instances/count", cases),
        ]
        worst = max(worst, *row)
        print(f"| {kind} | {' | '.join(f'{ms:.0f}' for ms in row)} |", flush=True)
    whose: list[Query] = [{}, {"owner": "common"}, {"owner": "rare"}, {"definition": "common"}]
    print("\n| Read | Slowest, ms |\n|---|---|")
    for name, ms in {
        "overview of a day": slowest("/overview", whose),
        "overview of a week": slowest("/overview", whose, hours=7 * 24, buckets=28),
        "overview of 30 days": slowest("/overview", whose, hours=30 * 24, buckets=30),
        "overlay": slowest("/definitions/model/overlay", [{}]),
    }.items():
        worst = max(worst, ms)
        print(f"| {name} | {ms:.0f} |", flush=True)
    return worst


def calls(wf: Workflows, client: httpx.Client, nodes: int, size: int) -> dict[str, float]:
    key, data = f"flow-of-{nodes}", {"text": "x" * size}
    steps = [{"id": f"n{n}", "type": "delay", "config": {"for": "PT1H"}} for n in range(nodes - 2)]
    wf.definitions.sync(template(key, steps), publish=True)
    version, instance = wf.definitions.version(key), wf.start(key, input=data).id
    graph = {"graph": version.graph}
    bodies = {
        "POST /instances": {"definition": key, "input": data},
        "POST /events": {"event": "other", "payload": data},
        "POST /instances/{id}/signals": {"event": "other", "payload": data},
        "GET /instances/{id}": None,
        "GET /definitions/{key}": None,
        "PUT /definitions/{key}/draft": graph | {"expected_checksum": version.checksum},
        "POST /definitions/{key}/diff": graph,
        "POST /graphs/validate": graph,
        "POST /graphs/dry-run": graph,
    }
    return {
        line: timed(partial(client.request, *line.format(id=instance, key=key).split(), json=body))
        for line, body in bodies.items()
    }


def main() -> int:
    with filled(__doc__) as year, serving(year.wf) as client:
        worst = time_reads(client, year.model, year.began, year.deep)
        small, large = calls(year.wf, client, 3, 10), calls(year.wf, client, 500, 200_000)
    print("\n| Call | 3 nodes, 10 bytes, ms | 500 nodes, 200 kB, ms |\n|---|---|---|")
    for line, ms in small.items():
        print(f"| {line} | {ms:.0f} | {large[line]:.0f} |")
    print(f"\nThe target of {TARGET_MS} ms is {'met' if worst < TARGET_MS else 'MISSED'}.")
    return 0 if worst < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
