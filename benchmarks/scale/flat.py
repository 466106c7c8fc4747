"""A step, an emit and an idle sweep in large tables, against the same in small ones."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from statistics import mean, median

import psycopg

from stepwell.workflows.language.correlation import payload_correlation
from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import FINE_POLL, STEPS
from . import copies, flows
from .site import Site, scaled, site_on

ENDED, WAITING = 1_000_000, 100_000
FEW_ENDED, FEW_WAITING = 750, 250
OWNERS = 100
ROUNDS = 7  # after one that warms up
IN_TURN, AT_ONCE, EMITS, SWEEPS = 15, 32, 25, 50  # in a round
MUST, AIM = 2, 1.2

_STATEMENTS = """
select query, shared_blks_hit + shared_blks_read, plans, total_plan_time + total_exec_time
from pg_stat_statements join pg_database on oid = dbid where datname = current_database()
"""


@dataclass(frozen=True)
class Cost:
    """Of one operation. Times are in milliseconds."""

    statements: Counter[str]  # their buffers, in the whole round
    plans: Counter[str]  # how often each was planned, which reads buffers too
    operations: int
    time: float
    database_time: float

    @property
    def buffers(self) -> float:
        return self.statements.total() / self.operations


def _wait_key(order: str) -> str:
    return str(payload_correlation({"order": order}, "order"))


class Tables:
    """A filled site. Each kind of work gives the number of operations that it did."""

    def __init__(self, site: Site, ended: int, waiting: int) -> None:
        self.site = site
        site.database.execute("create extension pg_stat_statements")
        site.database.execute("set pg_stat_statements.track = none")
        self._straight = site.publish(flows.straight(STEPS))
        self._waiter = self._fill(site.publish(flows.order()), ended, waiting)
        self._unpaid = random.Random(0).sample(range(1, waiting), (ROUNDS + 1) * EMITS)

    def _fill(self, key: str, ended: int, waiting: int) -> str:
        site = self.site
        paid, unpaid = (
            site.start(key, input={"order": order}, owner="tenant-")
            for order in ("paid-no-", "open-no-")
        )
        site.wait_for_status(paid, "waiting")
        event = site.wf.emit(flows.PAID, {"order": "paid-no-"}, owner="tenant-").id
        site.wait_for_status(paid, "completed")
        site.wait_for_status(unpaid, "waiting")
        words = {word: copies.numbered(word) for word in ("paid-no-", "open-no-")}
        words["tenant-"] = copies.numbered("tenant-", OWNERS)
        words[_wait_key("open-no-")] = copies.listed(
            [_wait_key(f"open-no-{n}") for n in range(waiting)]
        )
        copies.copy(site.url, paid, ended - 1, words, event=event, over=timedelta(days=365))
        copies.copy(site.url, unpaid, waiting - 1, words, over=timedelta(days=20))
        site.database.execute("vacuum analyze")
        return unpaid

    def steps_in_turn(self) -> int:
        for number in range(IN_TURN):
            started = self.site.start(self._straight, owner=f"tenant-{number}")
            self.site.wait_for_status(started, "completed", FINE_POLL)
        return IN_TURN * STEPS

    def steps_at_once(self) -> int:
        starts = [{"definition": self._straight, "owner": f"tenant-{n}"} for n in range(AT_ONCE)]
        for started in self.site.wf.start_many(starts):
            self.site.wait_for_status(started.id or "", "completed", FINE_POLL)
        return AT_ONCE * STEPS

    def emits(self) -> int:
        for _ in range(EMITS):
            n = self._unpaid.pop()
            self.site.wf.emit(flows.PAID, {"order": f"open-no-{n}"}, owner=f"tenant-{n % OWNERS}")
            self.site.wait_for_status(copies.id_of_copy(self._waiter, n), "completed", FINE_POLL)
        return EMITS

    def sweeps(self) -> int:
        for _ in range(SWEEPS):
            self.site.wf.sweep()
        return SWEEPS

    def cost(self, work: Callable[["Tables"], int]) -> Cost:
        self.site.database.execute("select pg_stat_statements_reset()")
        began = time.perf_counter()
        operations = work(self)
        took = (time.perf_counter() - began) * 1000
        self.site.wait_until(self._is_idle, "the broker did not drain")
        rows = self.site.database.execute(_STATEMENTS).fetchall()
        statements: Counter[str] = Counter()
        plans: Counter[str] = Counter()
        for text, buffers, planned, _ in rows:
            query = " ".join(text.split())
            statements[query] += buffers
            plans[query] += planned
        in_database = sum(row[-1] for row in rows)
        return Cost(statements, plans, operations, took / operations, in_database / operations)

    def _is_idle(self) -> bool:
        return not self.site.broker.exists("stepwell", "stepwell.unacked")


WORK: dict[str, Callable[[Tables], int]] = {
    "A step": Tables.steps_in_turn,
    "A step in a batch": Tables.steps_at_once,
    "An emit that wakes one wait": Tables.emits,
    "An idle sweep": Tables.sweeps,
}


@contextmanager
def counting_server(durable: bool) -> Iterator[Postgres]:
    """A server apart, so that neither the counting nor the fill's wake slows another part."""
    with Postgres(durable) as server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("alter system set shared_preload_libraries = pg_stat_statements")
            connection.execute("alter system set max_wal_size = '8GB'")
        server.stop()
        server.start()
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("alter system set pg_stat_statements.track_planning = on")
            connection.execute("select pg_reload_conf()")
        yield server


def print_growth(small: list[Cost], large: list[Cost]) -> None:
    def each(costs: list[Cost], query: str) -> float:
        return mean(cost.statements[query] / cost.operations for cost in costs)

    queries = {query for cost in large for query in cost.statements}
    pairs = [(each(small, query), each(large, query), query) for query in queries]
    for few, many, query in sorted(pairs, key=lambda pair: pair[0] - pair[1])[:4]:
        shown = query if len(query) < 200 else f"{query[:70]} ... {query[-125:]}"
        plans = mean(cost.plans[query] / cost.operations for cost in large)
        print(f"  {few:6.1f} to {many:6.1f} buffers, {plans:.1f} plans: {shown}")


def judge(name: str, small: list[Cost], large: list[Cost], sizes: str) -> Verdict:
    print(f"\n{name}:")
    ratios = {}
    for figure, unit in (("buffers", "buffers"), ("time", "ms"), ("database_time", "ms in SQL")):
        few, many = ([getattr(cost, figure) for cost in costs] for costs in (small, large))
        each = [b / a for a, b in zip(few, many, strict=True)]
        ratios[figure] = median(each)
        print(
            f"  {median(few):.2f} to {median(many):.2f} {unit}: {median(each):.2f}x"
            f" (rounds from {min(each):.2f}x to {max(each):.2f}x)"
        )
    print("  The statements that grew most:")
    print_growth(small, large)
    worst = max(ratios["buffers"], ratios["time"])
    measured = f"{ratios['buffers']:.2f}x buffers, {ratios['time']:.2f}x time"
    work = f"{name} {sizes}"
    return Verdict(work, f"{MUST}x at most", f"{AIM}x", measured, worst <= MUST, worst <= AIM)


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    ended, waiting = scaled(ENDED, scale), scaled(WAITING, scale)
    with ExitStack() as stack:
        server = stack.enter_context(counting_server(postgres.durable))
        both = []
        for number, size in enumerate([(FEW_ENDED, FEW_WAITING), (ended, waiting)]):
            site = stack.enter_context(site_on(server, broker, number))
            stack.enter_context(site.serving(beat=False))  # its sweeps would be counted too
            both.append(Tables(site, *size))
        site.database.execute("checkpoint")
        size = site.value("select pg_size_pretty(pg_database_size(current_database()))")
        print(f"The large database holds {size}. From small to large:", flush=True)
        costs: dict[tuple[str, Tables], list[Cost]] = {(n, t): [] for n in WORK for t in both}
        for number in range(ROUNDS + 1):
            for name, work in WORK.items():
                for tables in reversed(both) if number % 2 else both:
                    costs[name, tables].append(tables.cost(work))
    sizes = f"with {ended:,} ended and {waiting:,} waiting, against {FEW_ENDED + FEW_WAITING:,}"
    small, large = both
    return [judge(name, costs[name, small][1:], costs[name, large][1:], sizes) for name in WORK]
