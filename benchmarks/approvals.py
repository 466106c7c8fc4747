"""Times a user's pending approvals among 100,000 open ones, and exits with 1 on a miss.

python -m benchmarks.approvals
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import psycopg

from stepwell import Workflows
from stepwell.api.interface import Interface
from stepwell.workflows.features.approvals.ballot import Ballot, Seat, Stage
from stepwell.workflows.features.approvals.queries import party
from stepwell.workflows.store.tables import instances
from tests.support.servers import Postgres

OPEN, OWNERS, TARGET_MS = 100_000, 1000, 20
ROLES = ("finance", "audit")

Case = tuple[str, Interface, str]  # its name, whose interface is asked, and for which user


def members(role: str, owner: str | None) -> list[str]:
    if role == "crowd":
        return [f"person-{number}" for number in range(1000)]
    return ["auditor"] if role == "audit" else [f"{owner}-clerk-{number}" for number in range(3)]


def application(url: str) -> Workflows:
    wf = Workflows(database_url=url, dispatch="inline")
    wf.users(lambda user, owner: {"name": user})
    wf.roles(members)
    return wf


def define(wf: Workflows, role: str) -> str:
    outcomes = ("approved", "rejected", "expired", "cancelled")
    graph = {
        "schema": "roundly.workflows.graph/v1",
        "nodes": [
            {"id": "start", "type": "trigger", "config": {"trigger": "manual"}},
            {
                "id": "ask",
                "type": "approval",
                "config": {"approvers": [{"kind": "role", "role": role}]},
            },
            {"id": "done", "type": "end"},
        ],
        "edges": [
            {"from": "start", "to": "ask"},
            *({"from": "ask", "to": "done", "outcome": each} for each in outcomes),
        ],
    }
    wf.definitions.create(role, graph=graph)
    wf.definitions.publish(role)
    return role


def fill(url: str, model: str | None) -> None:
    """A third are owner-0's. Half ask a role, a quarter one busy user, a quarter a manager."""
    rounds, asks = [], []
    for number in range(OPEN):
        name = f"{number:026}"
        owner = f"owner-{0 if number % 3 == 0 else number // 4 % OWNERS}"
        if number % 4 < 2:
            role = ROLES[number % 4]
            seats = [Seat(user, role=role, by_role=True) for user in members(role, owner)]
            stage, asked = Stage(seats=seats, roles=[role]), party("role", role)
        else:
            user = "busy" if number % 4 == 2 else f"{owner}-manager"
            stage, asked = Stage(seats=[Seat(user)]), party("user", user)
        ballot = msgspec.json.encode(Ballot([stage])).decode()
        rounds.append((name, owner, ballot))
        asks.append((name, asked, owner))

    own = {"id": "r.id", "root_id": "r.id", "owner": "r.owner"}
    stored = instances.c.keys()
    columns = ", ".join(f'"{name}"' for name in stored)
    values = ", ".join(own.get(name, f'i."{name}"') for name in stored)
    with psycopg.connect(url, autocommit=True) as connection:

        def copy(table: str, rows: list[Any]) -> None:
            with connection.cursor().copy(f"COPY {table} FROM STDIN") as stream:
                for row in rows:
                    stream.write_row(row)

        connection.execute("CREATE TEMPORARY TABLE r (id text, owner text, ballot text)")
        copy("r", rounds)
        connection.execute(
            f"INSERT INTO stepwell_instances ({columns})"
            f" SELECT {values} FROM r, stepwell_instances i WHERE i.id = %s",
            [model],
        )
        connection.execute(
            "INSERT INTO stepwell_approvals SELECT id, id, 'ask', 1, 1, owner, 'Purchase',"
            " 'pending', ballot, now(), now() + interval '5 days' FROM r"
        )
        copy("stepwell_approval_asks", asks)
        connection.execute(
            "INSERT INTO stepwell_approval_roles SELECT DISTINCT owner, substr(party, 6)"
            " FROM stepwell_approval_asks WHERE party LIKE 'role:%' ON CONFLICT DO NOTHING"
        )
        connection.execute("ANALYZE")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return (time.perf_counter() - began) * 1000, result


def cases(wf: Workflows) -> list[Case]:
    return [
        ("named, few", wf.for_owner("owner-7"), "owner-7-manager"),
        ("role, few", wf.for_owner("owner-7"), "owner-7-clerk-1"),
        ("role, of the largest owner", wf.for_owner("owner-0"), "owner-0-clerk-1"),
        ("app-wide, none", wf, "nobody"),
        ("app-wide, named in 25,000", wf, "busy"),
        ("app-wide, role of one owner", wf, "owner-7-clerk-1"),
        ("app-wide, role of every owner", wf, "auditor"),
    ]


def time_pending(kind: str, cases: list[Case]) -> bool:
    """`kind` is "approvals" or "forms". Gives whether all met the target."""
    print(f"{'pending':36} found  median ms  slowest ms")
    met = True
    for name, caller, user in cases:
        runs = [timed(partial(getattr(caller, kind).pending, user=user)) for _ in range(31)][1:]
        times, found = [ms for ms, _ in runs], len(runs[0][1])
        median = statistics.median(times)
        missed = median >= TARGET_MS or bool(found) == (user == "nobody")
        print(f"{name:36} {found:5} {median:10.1f} {max(times):11.1f}{'  MISS' * missed}")
        met &= not missed
    return met


def time_other_calls(wf: Workflows, role: str) -> None:
    times, user = defaultdict(list), members(role, "new")[0]
    for _ in range(5):
        ms, started = timed(partial(wf.start, role, owner="new"))
        times["start and open"].append(ms)
        (approval,) = wf.approvals.of_instance(started.id)
        for name, arguments in {
            "get": {},
            "check": {"user": user},
            "delegate": {"user": user, "to": "deputy"},
            "decide": {"user": "deputy", "decision": "reject"},
            "reassign": {"to": "boss"},
            "cancel": {},
        }.items():
            call = partial(getattr(wf.approvals, name), approval.id, **arguments)
            times[name].append(timed(call)[0])
    medians = ", ".join(f"{name} {statistics.median(ms):.1f}" for name, ms in times.items())
    print(f"{len(members(role, 'new'))} approvers, median ms: {medians}")


def main() -> int:
    held = defaultdict(list)
    for owner in (f"owner-{number}" for number in range(OWNERS)):
        for role in ROLES:
            for user in members(role, owner):
                held[user].append((role, owner))
    with Postgres(durable=False) as server:
        url = server.create_database()
        wf, reverse = application(url), application(url)
        reverse.roles_of(held.get)
        wf.migrate()
        fill(url, wf.start(define(wf, "finance"), owner="model").id)
        print(f"{OPEN:,} open approvals, {OWNERS:,} owners, pages of 100")
        met = time_pending(
            "approvals",
            [
                *cases(wf),
                ("with roles_of, role of one owner", reverse, "owner-7-clerk-1"),
                ("with roles_of, role of every owner", reverse, "auditor"),
            ],
        )
        time_other_calls(wf, "finance")
        time_other_calls(wf, define(wf, "crowd"))
        wf.close()
        reverse.close()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
