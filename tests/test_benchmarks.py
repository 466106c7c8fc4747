"""The benchmark's arithmetic and its checks. Nothing here is timed."""

import pytest

from benchmarks import chart, contest, judge, report
from benchmarks.dbos_settings import Search, Setting
from benchmarks.figures import DBOS_IN_PROCESS, DBOS_QUEUE, STEPWELL, TEMPORAL
from benchmarks.workload import AT_ONCE, BenchmarkError, FullEngine, Work


class Pretender(FullEngine):
    """Ends 70 instances each time that it is looked at."""

    def __init__(self, lost_steps=0):
        super().__init__()
        self.active = self.most = self.instances = 0
        self.steps = -lost_steps

    def start(self, flow, numbers):
        self.active += len(numbers)
        self.most = max(self.most, self.active)
        self.instances += len(numbers)
        self.steps += len(numbers) * flow.steps

    def count_active(self):
        self.active = max(0, self.active - 70)
        return self.active

    def any_active(self):
        return self.count_active() > 0

    def stored(self):
        return self.instances, self.steps

    count_waiting = emit = None


def test_an_engine_that_loses_a_step_gets_no_figure():
    with pytest.raises(BenchmarkError, match="3 instances and 30 steps .* found 3 and 29"):
        Pretender(lost_steps=1).measure(Work.STEPS, 2)


def test_an_engine_that_updates_an_order_too_often_or_too_seldom_gets_no_figure():
    engine, orders = Pretender(), []
    engine.create_orders, engine.count_finished_orders = orders.extend, lambda: len(orders) - 1
    with pytest.raises(BenchmarkError, match="only 2 of 3 orders"):
        engine.measure(Work.ONCE, 2, rest=0)


def test_a_latency_sample_starts_only_when_the_engine_has_stopped_writing():
    class Tidying(Pretender):
        """Writes three more times after each instance, with nothing in its broker."""

        writes = left = 0

        def start(self, flow, numbers):
            assert not self.left
            super().start(flow, numbers)
            self.left = 3

        def count_writes(self):
            if self.left:
                self.writes, self.left = self.writes + 1, self.left - 1
            return self.writes

    assert len(Tidying().measure(Work.LATENCY, 3, rest=0)) == 3


def test_every_target_is_measured_by_one_part_on_its_own():
    def titles(part):
        plan = contest.plan([part], contest.FAMILIES)
        rounds = {(engine, work): [[1]] for engine, works in plan.items() for work in works}
        return [verdict.work for verdict in judge.side_by_side(rounds)]

    measured = [title for part in contest.PARTS if part != "context" for title in titles(part)]
    assert measured == [target.title for target in judge.TARGETS]


def test_sleeping_instances_are_topped_up_to_the_limit_and_no_further():
    engine = Pretender()
    engine.measure(Work.SLEEP, 3 * AT_ONCE)
    assert engine.most == AT_ONCE


def test_a_ratio_is_the_median_of_the_rounds_ratios_against_the_better_peer():
    (verdict,) = judge.side_by_side(
        {
            (STEPWELL, Work.SLEEP): [[100], [200], [900]],
            (DBOS_IN_PROCESS, Work.SLEEP): [[10], [20], [90]],
            (DBOS_QUEUE, Work.SLEEP): [[80], [50], [600]],
        }
    )
    assert verdict.measured == "1.50x (200 against 80 steps/s)"
    assert (verdict.must_met, verdict.aim_met) == (True, False)


def test_two_slow_samples_in_a_hundred_miss_p99():
    verdicts = judge.side_by_side(
        {
            (STEPWELL, Work.LATENCY): [[0.01] * 98 + [0.06, 0.5]],
            (DBOS_QUEUE, Work.LATENCY): [[0.1] * 100],
        }
    )
    p50, p99 = report.verdicts_table(verdicts).splitlines()[2:]
    assert [cell.strip() for cell in p50.split("|")[4:6]] == [
        "0.10x (10.0 against 100.0 ms)",
        "aim",
    ]
    assert [cell.strip() for cell in p99.split("|")[4:6]] == [
        "0.60x (60.0 against 100.0 ms)",
        "MISSED",
    ]


def test_the_calibration_combines_the_best_value_of_each_field():
    search = Search(Setting(True, 1), {"at_once": (1, 4, 16), "pool": (2, 5, 20)})
    best = search.best(lambda setting: abs(setting.at_once - 4) + abs(setting.pool - 5))
    assert best == Setting(True, 4, pool=5)


def test_an_engine_that_did_not_run_is_named_with_the_reason():
    table = report.context_table({}, contest.CONTEXT, {TEMPORAL: "no program"})
    assert "Temporal, development server | NOT RUN: no program" in table


def test_equal_figures_draw_an_equal_chart(tmp_path):
    paths = [tmp_path / "first.svg", tmp_path / "second.svg"]
    for path in paths:
        chart.draw({STEPWELL: 5000, DBOS_QUEUE: 1234}, path)
    assert paths[0].read_text() == paths[1].read_text()
    assert ">1,234<" in paths[0].read_text()
