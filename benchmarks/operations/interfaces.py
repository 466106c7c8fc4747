"""Turns the tables into cases, one interface at a time."""

import io
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from unittest.mock import patch

from celery import Celery
from fastapi.testclient import TestClient
from standardwebhooks import Webhook

from stepwell import Workflows, cli

from . import app, graphs, tables
from .graphs import Json, Step
from .world import World

Action = Callable[[], object]

INSTANCES = 10  # in one whole run
PATIENCE = 60
POLL = "/* polling */ "  # marks a statement that is not counted

TASKS: dict[str, Callable[[World], Json]] = {
    "stepwell.start": lambda w: {"definition": "empty", "input": w.data},
    "stepwell.emit": lambda w: {"event": "other", "payload": w.data},
    "stepwell.signal": lambda w: {"instance_id": w.instance, "event": "other", "payload": w.data},
}


class Case(NamedTuple):
    through: str
    name: str
    size: str
    prepare: Callable[[], Action]  # gives what is timed
    units: int = 1  # among which the figures are divided


def plain(name: str) -> str:
    """Without a remark in brackets."""
    return name.partition(" (")[0]


def _entries(table: tables.Table) -> Iterator[tuple[str, str, Callable[[World], object]]]:
    return ((name, size, entry) for size in table for name, entry in table[size].items())


def python(w: World, wf: Workflows) -> Iterator[Case]:
    def prepare(name: str, entry: Callable[[World], object]) -> Action:
        method, given = attrgetter(plain(name))(wf), entry(w)
        if isinstance(given, dict):
            return lambda: _used_up(method(**given))
        return lambda: _used_up(method(*given) if isinstance(given, list) else method(given))

    for name, size, entry in _entries(tables.PYTHON):
        yield Case("Python", name, size, partial(prepare, name, entry))


def _used_up(result: Any) -> None:
    if isinstance(result, Iterator):
        list(result)
    elif getattr(result, "refused", None) and hasattr(result, "done"):
        raise RuntimeError(f"a repair in bulk was refused: {result.refused}")


def commands(w: World) -> Iterator[Case]:
    def prepare(run: Callable[..., object], name: str, entry: Callable[[World], object]) -> Action:
        given = entry(w)
        if isinstance(given, dict):
            given = [f"--{option}={value}" for option, value in given.items()]
        return partial(
            run, [*name.split(), *map(str, given if isinstance(given, list) else [given])]
        )

    for name, size, entry in _entries(tables.CLI):
        yield Case("CLI, once loaded", name, size, partial(prepare, _here, name, entry))
        if name in tables.PROCESSES:
            yield Case("CLI, as a process", name, size, partial(prepare, _process, name, entry))


def _here(arguments: list[str]) -> None:
    """The doctor is right to complain: no worker runs."""
    said = io.BytesIO()
    stream = io.TextIOWrapper(said, write_through=True)
    with redirect_stdout(stream), redirect_stderr(stream), patch("sys.__stdout__", stream):
        status = cli.main(arguments)
    if status and arguments != ["doctor"]:
        raise RuntimeError(f"stepwell {' '.join(arguments)}: {said.getvalue().decode()}")


def _process(arguments: list[str]) -> None:
    command = [sys.executable, "-m", "stepwell", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def http(w: World, wf: Workflows) -> Iterator[Case]:
    """In this process, so without the network."""

    def request(method: str, path: str, **options: Any) -> Action:
        return lambda: client.request(method, path, **options).raise_for_status()

    def signed(path: str, secret: str | None) -> Action:
        delivery, now, body = w.name(), datetime.now(UTC), json.dumps(w.data)
        headers = {
            "webhook-id": delivery,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret or "").sign(delivery, now, body),
        }
        return request("POST", path, content=body, headers=headers)

    hook, decision = wf.hooks.get(w.hooked), {"decision": "approve"}
    with TestClient(wf.asgi()) as client:
        for name, size, prepare in (
            ("webhook that starts", tables.BYTES, lambda: signed(hook.path, hook.secret)),
            ("webhook that emits", tables.BYTES, lambda: signed("/webhooks/bank", app.SECRET)),
            ("approval page", tables.PEOPLE, lambda: request("GET", w.link())),
            ("approval decision", tables.PEOPLE, lambda: request("POST", w.link(), data=decision)),
        ):
            yield Case("HTTP", name, size, prepare)


def _until(database: Any, query: str, wanted: object) -> None:
    deadline = time.monotonic() + PATIENCE
    while database.execute(POLL + query).fetchone()[0] != wanted:
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {PATIENCE} s, this does not give {wanted}: {query}")
        time.sleep(0.002)


def tasks(w: World, producer: Celery, database: Any) -> Iterator[Case]:
    """From sending until the instance or the event is stored."""

    def prepare(name: str) -> Action:
        keywords = TASKS[name](w)
        table = "instances" if "definition" in keywords else "events"
        query = f"select count(*) from stepwell_{table}"
        (before,) = database.execute(query).fetchone()

        def send() -> None:
            producer.send_task(name, kwargs=keywords, queue="stepwell")
            _until(database, query, before + 1)

        return send

    for name in TASKS:
        yield Case("Celery task", name, tables.BYTES, partial(prepare, name))


def runs(w: World, wf: Workflows, database: Any) -> Iterator[Case]:
    """Several instances at once on the workers, from the first start until all have ended."""

    def prepare(steps: list[Step], lines: int) -> Action:
        key, subject = w.shared(*steps, subject="order"), w.order(list(range(lines)))

        def run() -> None:
            wf.start_many([{"definition": key, "subject": subject}] * INSTANCES)
            of_these = f"select count(*) from stepwell_instances where definition = '{key}'"
            if steps[0][0] == "approval":
                asked = "select count(*) from stepwell_approvals where status = 'pending'"
                _until(database, asked, INSTANCES)
                for approval in wf.approvals.pending(user="user0"):
                    wf.approvals.decide(approval.id, user="user0", decision="approve")
            _until(database, f"{of_these} and ended_at is null", 0)
            _until(database, f"{of_these} and status <> 'completed'", 0)

        return run

    n, few = w.n, w.n // 10
    for name, size, steps, lines in (
        ("branches on a subject's field", "10 or 100 steps", [graphs.BRANCH] * n, 3),
        ("outputs of 50 KB", "1 or 10 steps", [graphs.BULKY] * few, 3),
        ("an approval", tables.PEOPLE, [graphs.approval(n)], 3),
        ("a notification", "1 or 10 people", [graphs.notify(few)], 3),
        ("children in a row", "1 or 10", [graphs.CHILD] * few, 3),
        (
            "a map over the subject's list",
            "3 or 30",
            [graphs.each({"ref": "subject.lines"})],
            3 * few,
        ),
    ):
        yield Case("Whole run, each", name, size, partial(prepare, steps, lines), INSTANCES)
