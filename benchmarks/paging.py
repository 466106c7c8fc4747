"""Times pages of instances among a million, then export, erasure, the doctor and pruning.

python -m benchmarks.paging [--instances N]

Exits with 1 if a page by one or two filters takes 30 ms or more.
"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from stepwell import Workflows
from stepwell.workflows.engine.read.views import view
from stepwell.workflows.store import history
from tests.support.filling import copy_id, copy_instance, id_of_copy
from tests.support.servers import Postgres

from .stepwell_flows import template
from .timing import median_ms

TARGET_MS = 30
PAGE = 100
YEAR = timedelta(days=365)

Filter = dict[str, Any]


class Year(NamedTuple):
    wf: Workflows
    began: datetime
    model: str  # the instance that the others copy
    version_id: str
    deep: str  # an id nine tenths down the list


def failure(code: str) -> str:
    return json.dumps({"code": code, "message": "It broke."}, separators=(",", ":"))


def fill(wf: Workflows, count: int, began: datetime) -> tuple[str, str]:
    """A year of instances. Gives the id of the one that they copy, and of its version.

    The biggest owner never runs the biggest definition, which never fails: pairs of common values
    that match nothing are the hardest.
    """
    pause = {"id": "wait", "type": "delay", "config": {"for": "P1D"}}
    wf.definitions.sync(template("model", [pause]), publish=True)
    model = wf.start("model").id or ""
    wf.instances.cancel(model)
    at = f"timestamptz '{began.isoformat()}' + n * interval '{(YEAR / count).total_seconds()} s'"
    live = "(n % 11 = 0 OR n % 50021 = 0)"
    failed = f"(n % 2 = 1 AND n % 7 = 0 AND NOT {live})"
    copy_instance(
        wf,
        model,
        count,
        runs=False,
        definition="CASE WHEN n % 2 = 0 THEN 'common' WHEN n % 40009 = 0 THEN 'rare'"
        " ELSE 'flow-' || n % 101 END",
        owner="CASE WHEN n % 30011 = 0 THEN 'rare' WHEN n % 4 = 1 THEN 'common'"
        " ELSE 'owner-' || n % 997 END",
        status=f"CASE WHEN n % 50021 = 0 THEN 'running' WHEN {live} THEN 'waiting'"
        f" WHEN {failed} THEN 'failed' WHEN n % 20011 = 0 THEN 'cancelled' ELSE 'completed' END",
        failure=f"CASE WHEN {failed} AND n % 10007 = 0 THEN '{failure('rare')}'"
        f" WHEN {failed} THEN '{failure('common')}' END",
        node=f"CASE WHEN n % 60013 = 0 THEN 'rare' WHEN {live} THEN 'wait'"
        f" WHEN {failed} THEN 'work' ELSE 'done' END",
        version_id="CASE WHEN n % 2 = 1 THEN 'version-' || n % 101 WHEN n % 70001 = 0 THEN 'rare'"
        " ELSE version_id END",
        subject_type="'order'",
        subject_id="CASE WHEN n % 200 = 3 THEN 'common' ELSE (n / 3)::text END",
        key="CASE WHEN n % 200 = 4 THEN 'common' ELSE 'key-' || n END",
        parent_id=f"CASE WHEN n % 1000 = 5 AND n > 5 THEN {copy_id(model, '1')}"
        f" WHEN n % 10 = 6 THEN {copy_id(model, 'n - 2')} END",
        paused_at=f"CASE WHEN n % 110000 = 0 THEN {at} END",
        created_at=at,
        mark=at,
        ended_at=f"CASE WHEN NOT {live} THEN {at} END",
    )
    with wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql("VACUUM ANALYZE")
        return model, history.find(tx, {"id": model})[0].origin.version_id


@contextmanager
def filled(description: str | None) -> Iterator[Year]:
    """A server of its own, with as many instances as the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--instances", type=int, default=1_000_000)
    count = parser.parse_args().instances
    began = datetime.now(UTC) - YEAR
    with (
        Postgres() as server,
        closing(Workflows(database_url=server.create_database(), dispatch="inline")) as wf,
    ):
        wf.migrate()
        model, version_id = fill(wf, count, began)
        yield Year(wf, began, model, version_id, deep=id_of_copy(model, count // 10))


def all_filters(model: str, version_id: str, began: datetime) -> dict[str, list[Filter]]:
    def values(name: str, *each: object) -> list[Filter]:
        return [{name: value} for value in each]

    early, late = began + timedelta(hours=1), began + YEAR - timedelta(hours=1)
    return {
        "definition": values("definition", "common", "rare"),
        "status": values("status", "completed", "waiting", "failed", "cancelled", "running"),
        "subject": [{"subject_type": "order", "subject_id": each} for each in ("common", "7")],
        "owner": values("owner", "common", "rare"),
        "key": values("key", "common", "key-7"),
        "parent": values("parent_id", id_of_copy(model, 1), id_of_copy(model, 4)),
        "version": [{"definition": "common", "version_id": each} for each in (version_id, "rare")],
        "node": values("node", "done", "wait", "work", "rare"),
        "failure": values("failure_code", "common", "rare"),
        "flag": [{"active": "true"}, {"paused": "true"}],
        "since": values("since", early, late),
        "until": values("until", late, early),
    }


def page_ms(wf: Workflows, equal: Filter, before: str | None) -> float:
    def page() -> object:
        with wf.runtime.transaction() as tx:
            rows = history.find(tx, equal, before=before, limit=PAGE)
        return [view(wf.runtime, row) for row in rows]

    page()
    return median_ms(page, 3)


def combinations(filters: dict[str, list[Filter]]) -> Iterator[tuple[str, list[Filter]]]:
    for size in range(3):
        for names in itertools.combinations(filters, size):
            chosen = itertools.product(*(filters[name] for name in names))
            merged = [{k: v for part in parts for k, v in part.items()} for parts in chosen]
            yield " + ".join(names) or "none", merged


def time_pages(wf: Workflows, filters: dict[str, list[Filter]], deep: str) -> bool:
    """Gives whether all met the target."""
    worst = 0.0
    print("| Filter | Slowest first page, ms | Slowest deep page, ms |\n|---|---|---|")
    for name, cases in combinations(filters):
        first, later = (max(page_ms(wf, each, before) for each in cases) for before in (None, deep))
        worst = max(worst, first, later)
        print(f"| {name} | {first:.1f} | {later:.1f} |", flush=True)
    return worst < TARGET_MS


def time_upkeep(wf: Workflows) -> None:
    age = YEAR * 0.9
    calls: dict[str, Callable[[], object]] = {
        "export a subject": lambda: sum(1 for _ in wf.export_data(subject=("order", 7))),
        "export an owner": lambda: sum(1 for _ in wf.export_data(owner="owner-7")),
        "erase a subject": lambda: wf.erase(subject=("order", 7)).rows,
        "erase an owner": lambda: wf.erase(owner="owner-7").rows,
        "doctor": lambda: len(wf.doctor().findings),
        "prune, dry": partial(wf.prune, older_than=age, dry=True),
        "prune": partial(wf.prune, older_than=age),
    }
    print("\n| Operation | Seconds | Result |\n|---|---|---|")
    for name, call in calls.items():
        began = time.perf_counter()
        result = call()
        print(f"| {name} | {time.perf_counter() - began:.2f} | {result} |", flush=True)


def main() -> int:
    with filled(__doc__) as year:
        met = time_pages(year.wf, all_filters(year.model, year.version_id, year.began), year.deep)
        time_upkeep(year.wf)
    print(f"\nThe target of {TARGET_MS} ms is {'met' if met else 'MISSED'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
