"""Processor time for the same laps late in a long run, in a large graph, and in a short run."""

import itertools
from dataclasses import dataclass
from statistics import median

import psutil
from psycopg.sql import Literal

from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from . import copies, cpu, flows
from .site import Site, scaled, site_on

VISIT, NODES = 2000, 500
LAPS, ROUNDS = 50, 5
MUST, AIM = 1.3, 1
LIMITS = {"max_steps": 100_000, "max_loop_iterations": 30_000, "max_nodes": 5000, "max_edges": 6000}
# Instances at once. Under `broker` every step is claimed afresh, and reads outputs from the table.
DISPATCHES = {"run_on": 32, "broker": 2}
SHORT = "in a short run"
MODEL = "model-owner"

_AT_REST = """
select sum(steps), bool_and(status = 'waiting' and token is null and due_at is null)
from stepwell_instances where owner = %s
"""


@dataclass(frozen=True)
class Cost:
    """Microseconds a step."""

    worker: float
    database: float

    @property
    def total(self) -> float:
        return self.worker + self.database


class Cohorts:
    """Copies of instances that wait at their first gate. An owner's event sends its own on."""

    def __init__(self, site: Site, visit: int, nodes: int) -> None:
        self._site, self._numbers = site, itertools.count(1)

        def gates(first: int) -> range:
            return range(first, first + (ROUNDS + 2) * LAPS, LAPS)

        cases = {
            SHORT: flows.gated_laps("short", gates(1)),
            f"at visit {visit:,} of its node": flows.gated_laps("long", gates(visit)),
            f"in a {nodes}-node graph": flows.gated_laps("large", gates(1), nodes),
            f"in a {nodes}-node cycle": flows.gated_laps("cycle", gates(1), nodes, cycle=True),
        }
        self.models = {
            name: site.start(site.publish(flow), owner=MODEL) for name, flow in cases.items()
        }
        site.wait_until(lambda: site.row(_AT_REST, MODEL)[1], "the models did not reach a gate")

    def make(self, case: str, count: int) -> str:
        number = next(self._numbers)
        owner = f"cohort{number}"
        words = {MODEL: Literal(owner)}
        copies.copy(self._site.url, self.models[case], count, words, first=number * 1000)
        return owner

    def run_to_next_gate(self, owner: str, worker: psutil.Process) -> Cost:
        site = self._site
        count = site.value("select count(*) from stepwell_instances where owner = %s", owner)
        steps = count * (3 * LAPS + 1)  # a loop, a condition and a host step; then the gate
        done = (site.value(_AT_REST, owner) + steps, True)
        before = cpu.seconds_of_family(worker), cpu.seconds_of_database(site)
        site.wf.emit(flows.GO, owner=owner)
        site.wait_until(lambda: site.row(_AT_REST, owner) == done, "the laps did not end", 0.03)
        after = cpu.seconds_of_family(worker), cpu.seconds_of_database(site)
        return Cost(*((b - a) / steps * 1e6 for a, b in zip(before, after, strict=True)))


def rounds(cohorts: Cohorts, worker: psutil.Process, count: int) -> dict[str, list[Cost]]:
    """The first round only warms up. A short run is a new one each time."""
    owners = {case: cohorts.make(case, count) for case in cohorts.models if case != SHORT}
    costs: dict[str, list[Cost]] = {case: [] for case in cohorts.models}
    for number in range(ROUNDS + 1):
        owners[SHORT] = cohorts.make(SHORT, count)
        for case in reversed(costs) if number % 2 else costs:
            costs[case].append(cohorts.run_to_next_gate(owners[case], worker))
    return {case: each[1:] for case, each in costs.items()}


def compare(dispatch: str, costs: dict[str, list[Cost]]) -> dict[str, float]:
    ratios = {}
    for case, each in costs.items():
        paired = [a.total / b.total for a, b in zip(each, costs[SHORT], strict=True)]
        ratios[case] = median(paired)
        print(
            f"| {case} | {dispatch} | {median(cost.worker for cost in each):.0f}"
            f" | {median(cost.database for cost in each):.0f}"
            f" | {ratios[case]:.2f} ({min(paired):.2f} to {max(paired):.2f}) |",
            flush=True,
        )
    return ratios


def measure(postgres: Postgres, broker: Redis, scale: float = 1) -> list[Verdict]:
    visit, nodes = scaled(VISIT, scale), max(scaled(NODES, scale), 8)
    ratios: dict[str, dict[str, float]] = {}
    print("| A step | Dispatch | Worker, µs | PostgreSQL, µs | Both, against a short run |")
    print("|---|---|---|---|---|")
    with site_on(postgres, broker, 0, **LIMITS) as site:
        cohorts = None
        for dispatch, count in DISPATCHES.items():
            with site.serving(dispatch=dispatch) as worker:
                cohorts = cohorts or Cohorts(site, visit, nodes)
                ratios[dispatch] = compare(dispatch, rounds(cohorts, worker, count))
    verdicts = []
    for case in (each for each in ratios["run_on"] if each != SHORT):
        usual, afresh = (round(ratios[dispatch][case], 2) for dispatch in DISPATCHES)
        work = f"CPU time of worker and database for a step {case}, against a short run"
        measured = f"{usual:.2f}x; {afresh:.2f}x with broker dispatch"
        worst = max(usual, afresh)
        verdicts.append(
            Verdict(work, f"{MUST}x at most", f"{AIM}x", measured, worst <= MUST, worst <= AIM)
        )
    return verdicts
