"""What a `stepwell.http` step adds to a plain request: `python -m benchmarks.http_calls`."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from statistics import median
from typing import Any

from stepwell import Workflows
from stepwell.builder import Flow
from tests.support.servers import HOST, Postgres

CALLS, ROUNDS = 20, 15
KEY = "benchmark-key-0123456789abcdefghijklmnop"
BODY = {"lines": [{"sku": f"sku-{n}", "count": n} for n in range(40)]}


class Echo(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def plain_request(port: int) -> dict[str, Any]:
    with closing(HTTPConnection(HOST, port)) as connection:
        connection.request("POST", "/", json.dumps(BODY).encode(), {"Authorization": KEY})
        return {"body": json.load(connection.getresponse())}


def runner(wf: Workflows, key: str, type: str, config: dict[str, Any]) -> Callable[[], None]:
    flow = Flow(key, key)
    steps = [flow.step(f"call_{index}", type, config) for index in range(CALLS)]
    flow.on_start("start").then(steps[0])
    for step, following in pairwise(steps):
        step.then(following)
    steps[-1].then(flow.end("done"))
    wf.definitions.sync(flow.template(), publish=True)

    def run() -> None:
        wf.start(key)
        assert wf.instances.list(definition=key, limit=1)[0].status == "completed"

    return run


def main() -> None:
    with Postgres() as postgres, HTTPServer((HOST, 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port, database = server.server_port, postgres.create_database()
        url = f"http://{HOST}:{port}"
        wf = Workflows(database_url=database, dispatch="inline", allowed_networks=[HOST])
        wf.migrate()
        wf.secret("key", KEY, hosts=[url])
        wf.step("bench.request")(lambda ctx: plain_request(port))
        call: dict[str, Any] = {"method": "POST", "url": url, "body": BODY}
        signed = call | {"headers": {"Authorization": {"secret": "key"}}}
        cases: dict[str, Callable[[], object]] = {
            "a plain request": lambda: [plain_request(port) for _ in range(CALLS)],
            "the same in a host step": runner(wf, "host", "bench.request", {}),
            "stepwell.http": runner(wf, "http", "stepwell.http", call),
            "stepwell.http with a secret": runner(wf, "secret", "stepwell.http", signed),
        }
        times: dict[str, list[float]] = {name: [] for name in cases}
        for _ in range(ROUNDS):
            for name, case in cases.items():
                began = time.perf_counter()
                case()
                times[name].append((time.perf_counter() - began) / CALLS * 1000)
        wf.close()
        server.shutdown()
    for name, each in times.items():
        print(f"{name}: {median(each):.2f} ms (best round {min(each):.2f})")


if __name__ == "__main__":
    main()
