"""Times a user's pending forms among 100,000 open ones, and exits with 1 on a miss.

python -m benchmarks.forms
"""

import statistics
import sys
from functools import partial

import msgspec
import psycopg

from stepwell import Workflows
from tests.support.servers import Postgres

from .approvals import OPEN, OWNERS, application, cases, fill, time_pending, timed

SCHEMA = {"properties": {"zip": {"type": "string", "pattern": r"^\d{5}$"}}, "required": ["zip"]}


def define(wf: Workflows) -> str:
    ask = {"assignees": [{"kind": "user", "id": "ada"}], "schema": SCHEMA}
    graph = {
        "schema": "roundly.workflows.graph/v1",
        "nodes": [
            {"id": "start", "type": "trigger", "config": {"trigger": "manual"}},
            {"id": "ask", "type": "stepwell.form", "config": ask},
            {"id": "done", "type": "end"},
        ],
        "edges": [
            {"from": "start", "to": "ask"},
            {"from": "ask", "to": "done", "outcome": "submitted"},
        ],
    }
    wf.definitions.create("address", graph=graph)
    wf.definitions.publish("address")
    return "address"


def turn_into_forms(url: str) -> None:
    """The rounds that the benchmark of approvals makes, whose ids begin with zeros."""
    made = "LIKE '000%%'"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            f"INSERT INTO stepwell_forms SELECT id, NULL, %s, '{{}}' FROM stepwell_approvals"
            f" WHERE id {made}",
            [msgspec.json.encode(SCHEMA).decode()],
        )
        connection.execute(
            f"UPDATE stepwell_approvals SET ballot = ballot::jsonb || %s::jsonb WHERE id {made}",
            ['{"kind_name": "form"}'],
        )
        connection.execute(
            f"UPDATE stepwell_approval_asks SET party = %s || party WHERE approval_id {made}",
            ["form-"],
        )
        connection.execute("VACUUM ANALYZE")


def main() -> int:
    with Postgres(durable=False) as server:
        url = server.create_database()
        wf = application(url)
        wf.migrate()
        fill(url, wf.start(define(wf), owner="model").id)
        turn_into_forms(url)
        print(f"{OPEN:,} open forms, {OWNERS:,} owners, pages of 100")
        met = time_pending("forms", cases(wf))
        opened = [wf.forms.of_instance(str(wf.start("address").id))[0] for _ in range(21)]
        submit = partial(wf.forms.submit, user="ada", data={"zip": "12345"})
        median = statistics.median(timed(partial(submit, each.id))[0] for each in opened)
        print(f"submit, and run on to the end: median {median:.1f} ms")
        wf.close()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
