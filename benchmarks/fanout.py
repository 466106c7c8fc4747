"""Times a map over 1,000 and over 10,000 items, on PostgreSQL, Redis, two workers and beat.

python -m benchmarks.fanout [--items N] [--concurrency N] [--kill]

Exits with 1 if an item of the long map takes over 1.3 times as long as one of the short, if the
concurrency is exceeded, or unless each child's effect and the parent's next step happen once.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import accumulate
from typing import Any

import psycopg
from sqlalchemy import text

from stepwell import StepContext, Workflows
from tests.support.servers import Postgres, Redis

from .stepwell_engine import ROOT, service
from .stepwell_flows import template
from .workload import BenchmarkError

GREATEST_RATIO = 1.3
PATIENCE = 1800

_CHILDREN = """
SELECT created_at, ended_at, count(instance) FROM stepwell_instances
LEFT JOIN receipts ON instance = id WHERE parent_id = %s GROUP BY id
"""
_HALF_WAY = """
SELECT 1 FROM stepwell_instances LEFT JOIN stepwell_fans ON instance_id = id
WHERE id = %s AND (taken * 2 >= total OR ended_at IS NOT NULL)
"""


def pay(ctx: StepContext) -> None:
    receipt = text("INSERT INTO receipts VALUES (:id)").bindparams(id=ctx.instance_id)
    ctx.once("receipt", lambda session: session.execute(receipt))


def application(**settings: Any) -> Workflows:
    made = Workflows(lease=5, backoff=[0], **settings)
    made.step("bench.pay")(pay)
    return made


wf = application()  # for the workers


def publish(caller: Workflows, concurrency: int) -> None:
    paying = {"id": "pay", "type": "bench.pay"}
    config = {"definition": "child", "items": {"ref": "input.items"}, "concurrency": concurrency}
    parent = template("map", [{"id": "each", "type": "stepwell.map", "config": config}, paying])
    graph = parent["graph"]
    graph["nodes"][0]["config"]["inputs"] = [{"name": "items", "type": "list"}]
    graph["edges"][1]["outcome"] = "completed"
    graph["edges"].append({"from": "each", "to": "end", "outcome": "failed"})
    for each in (template("child", [paying]), parent):
        caller.definitions.sync(each, publish=True)


def run_map(
    caller: Workflows, database: psycopg.Connection, count: int, limit: int, doomed: int = 0
) -> float | None:
    """Gives the milliseconds for each item, or None if a promise was broken."""
    run = caller.start("map", input={"items": list(range(count))}).id or ""
    if doomed:
        while not database.execute(_HALF_WAY, [run]).fetchone():
            time.sleep(0.2)
        os.killpg(doomed, signal.SIGKILL)
    parent = caller.instances.wait(run, PATIENCE)
    assert parent.ended_at is not None
    seconds = (parent.ended_at - parent.created_at).total_seconds()
    children = database.execute(_CHILDREN, [run]).fetchall()
    moments = [(began, 1) for began, _, _ in children]
    moments += [(ended, -1) for _, ended, _ in children if ended]
    most = max(accumulate(change for _, change in sorted(moments)), default=0)
    once = sum(receipts == 1 for *_, receipts in children)
    resumes = database.execute("SELECT 1 FROM receipts WHERE instance = %s", [run]).rowcount
    name, each = f"{count:,}{', one worker killed' if doomed else ''}", seconds / count * 1000
    print(f"| {name} | {seconds:.1f} | {each:.2f} | {most} | {once:,} | {resumes} |", flush=True)
    return each if len(children) == once == count and most <= limit and resumes == 1 else None


def measure(count: int, concurrency: int, kill: bool) -> list[float | None]:
    """The first map only warms the workers up."""
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).create_database()
        broker = stack.enter_context(Redis()).url
        caller = stack.enter_context(closing(application(database_url=url, broker_url=broker)))
        caller.migrate()
        publish(caller, concurrency)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        database.execute("CREATE TABLE receipts (instance text)")
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "STEPWELL_APP": "benchmarks.fanout:wf",
            "STEPWELL_DATABASE_URL": url,
            "STEPWELL_BROKER_URL": broker,
        }
        stack.enter_context(service(environment, "beat"))
        stack.enter_context(service(environment, "worker", "-c1", "-nheir@bench"))
        other = subprocess.Popen(  # no `service`, for which an exit is an error
            [sys.executable, "-m", "stepwell", "worker", "--quiet", "-c1", "-lerror", "-nother"],
            env=environment,
            start_new_session=True,
        )
        stack.enter_context(other)
        stack.callback(os.killpg, other.pid, signal.SIGKILL)
        print("| Items | Seconds | ms an item | Most at once | Children run once | Resumes |")
        print("|---|---|---|---|---|---|")
        timings = [run_map(caller, database, n, concurrency) for n in (200, count // 10, count)]
        if other.poll() is not None:
            raise BenchmarkError(f"a worker exited with {other.returncode}")
        if kill:
            timings.append(run_map(caller, database, count, concurrency, other.pid))
        return timings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000, help="The short map has a tenth.")
    parser.add_argument("--concurrency", type=int, default=50)
    parser.add_argument("--kill", action="store_true", help="Run the long map again with kill -9.")
    options = parser.parse_args()
    timings = measure(options.items, options.concurrency, options.kill)
    _, short, long, *_ = timings
    if not (short and long and all(timings)):
        print("\nMISSED: a child or a parent did not run once, or too many ran at a time.")
        return 1
    met = long / short <= GREATEST_RATIO
    print(f"\nAn item of the long map takes {long / short:.2f} times as long as one of the short.")
    print(f"The target of {GREATEST_RATIO} is {'met' if met else 'MISSED'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
