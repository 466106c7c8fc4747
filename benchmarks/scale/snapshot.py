"""The same work while another session holds a snapshot open, against while none does."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import LiteralString

import psycopg

from stepwell.workflows.store import floors
from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from ..workload import FINE_POLL, BenchmarkError
from . import flows
from .flat import counting_server
from .site import Site, scaled, site_on

INSTANCES, ORDERS = 20_000, 2000
STEPS, OWNERS, BACKLOG, IN_TURN, SWEEPS = 3, 10, 1000, 50, 50
THREADS = 16
IDLE = "An idle sweep"
MUST, AIM = 3, 1.5

_BUFFERS = """
select query, shared_blks_hit + shared_blks_read
from pg_stat_statements join pg_database on oid = dbid where datname = current_database()
"""
_TIME = "select max(total_exec_time) from pg_stat_statements"
_ENDED = "select count(*) = %s from stepwell_instances where id = any(%s) and ended_at is not null"
_WAITING = (
    "select count(*) = %s from stepwell_instances"
    " where id = any(%s) and status = 'waiting' and token is null and sent_at is null"
)

Buffers = dict[str, float]  # of each statement, for one operation


class Run:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.costs: dict[str, Buffers] = {}
        site.database.execute("create extension pg_stat_statements")
        site.database.execute("set pg_stat_statements.track = none")
        self._straight = site.publish(flows.straight(STEPS))
        self._numbers = itertools.count()
        self._order = site.publish(flows.order())

    @contextmanager
    def counting(self, name: str, operations: int) -> Iterator[None]:
        self.site.database.execute("select pg_stat_statements_reset()")
        yield
        buffers: Counter[str] = Counter()
        for text, count in self.site.database.execute(_BUFFERS):
            buffers[" ".join(text.split())] += count
        self.costs[name] = {query: count / operations for query, count in buffers.items()}

    def _start(self, key: str, details: list[dict[str, object]]) -> list[str]:
        starts = [{"definition": key, **each} for each in details]
        return [each.id or "" for each in self.site.wf.start_many(starts)]

    def instances(self, count: int) -> None:
        for done in range(0, count, BACKLOG):
            numbers = range(done, min(done + BACKLOG, count))
            ids = self._start(self._straight, [{"owner": f"tenant-{n % OWNERS}"} for n in numbers])
            self._wait_until_all(_ENDED, ids)

    def orders(self, count: int) -> None:
        orders = [{"order": str(next(self._numbers))} for _ in range(count)]
        ids = self._start(self._order, [{"input": order} for order in orders])
        self._wait_until_all(_WAITING, ids)
        for order in orders:
            self.site.wf.emit(flows.PAID, order)
        self._wait_until_all(_ENDED, ids)

    def idle_sweeps(self, *, held: bool) -> None:
        """With a snapshot, each also bears its share of the searches from the start."""
        wf = self.site.wf
        time.sleep(1)
        with self.counting(IDLE, 1):
            wf.sweep()  # this process's first, which begins at the start
        first, milliseconds = sum(self.costs[IDLE].values()), self.site.value(_TIME)
        with self.counting(IDLE, SWEEPS):
            for _ in range(SWEEPS):
                wf.sweep()
        if held:
            pause = floors.pause_after(milliseconds / 1000)
            share = f"a search from the start, of {first:,.0f} buffers every {pause:.0f} s"
            self.costs[IDLE][share] = first * wf.settings.sweep_interval / pause

    def _wait_until_all(self, query: LiteralString, ids: list[str]) -> None:
        site, poll = self.site, 0.1 if len(ids) > 1 else FINE_POLL
        site.wait_until(lambda: site.value(query, len(ids), ids), "not all got on", poll)


def run(server: Postgres, broker: Redis, scale: float, *, held: bool) -> dict[str, Buffers]:
    count, orders = scaled(INSTANCES, scale), scaled(ORDERS, scale)
    last = min(BACKLOG, count)
    with ExitStack() as stack:
        site = stack.enter_context(site_on(server, broker))
        each = Run(site)
        if held:
            other = stack.enter_context(psycopg.connect(site.url))
            other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            other.execute("select count(*) from stepwell_instances")
        with site.serving(threads=THREADS):
            with each.counting("An instance, over the whole run", count):
                each.instances(count)
            with each.counting(f"An instance at the end, with {THREADS} threads", last):
                each.instances(last)
            with each.counting(f"A wait and its emit, {orders:,} at once", orders):
                each.orders(orders)
            with each.counting("A wait and its emit, one at a time after those", IN_TURN):
                for _ in range(IN_TURN):
                    each.orders(1)
        with (
            site.serving(threads=1),
            each.counting("An instance at the end, with one thread", last),
        ):
            each.instances(last)
        each.idle_sweeps(held=held)
        if held:
            findings = site.wf.doctor().findings
            named = [each.message for each in findings if each.code == "old_snapshot"]
            if scale >= 1 and not any(f"pid {other.info.backend_pid} " in each for each in named):
                raise BenchmarkError("the doctor did not name the session")
            print("The doctor says:", *named)
    return each.costs


def judge(name: str, free: Buffers, held: Buffers, count: int) -> Verdict:
    usual, raised = sum(free.values()), sum(held.values())
    ratio = raised / usual
    print(f"\n{name}: {usual:.0f} to {raised:.0f} buffers. The statements that grew most:")
    for query in sorted(held, key=lambda query: free.get(query, 0) - held[query])[:4]:
        shown = query.replace("stepwell_instances.", "").replace("stepwell_", "")
        shown = shown if len(shown) < 200 else f"{shown[:110]} ... {shown[-85:]}"
        print(f"  {free.get(query, 0):7.1f} to {held[query]:7.1f}: {shown}")
    work = f"{name}, with a snapshot held over {count:,} instances"
    measured = f"{ratio:.2f}x buffers"
    return Verdict(work, f"{MUST}x at most", f"{AIM}x", measured, ratio <= MUST, ratio <= AIM)


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    with counting_server(durable=False) as server:
        free, held = (run(server, broker, scale, held=held) for held in (False, True))
    return [judge(name, free[name], held[name], scaled(INSTANCES, scale)) for name in free]
