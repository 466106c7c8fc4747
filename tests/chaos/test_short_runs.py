"""Every kind of fault once, on the set-up that it belongs to. `make chaos` judges the times."""

from contextlib import closing

import pytest

from . import faults as f
from .run import Run
from .site import WORKERS

ROWS = {
    "redis": [
        f.kill_child,
        f.flush_redis,
        f.cut_commits,
        f.freeze,
        f.kill_beat,
        f.crash_postgres,
        f.jump_clock,
        f.restart_redis,
        f.kill_worker,
    ],
    "rabbitmq": [f.purge_queue, f.restart_rabbitmq, f.silence_postgres],
    "pgbouncer": [f.read_only, f.fail_over, f.hold_instances, f.fill_disk],
    "embedded": [f.die_in_step, f.fill_disk, f.black_out],
}
THREADS = {"rabbitmq": 8, "pgbouncer": 8}
TOO_SLOW = {f.silence_redis}  # the Redis client's time limits add up to twenty seconds


def test_the_short_runs_have_every_kind_of_fault():
    assert TOO_SLOW.union(*ROWS.values()) == set().union(*f.PLANS.values())


@pytest.mark.parametrize("setup", ROWS)
def test_nothing_is_lost_stuck_or_done_twice(setup, tmp_path):
    row = ROWS[setup]
    with closing(
        Run(setup, tmp_path, seed=1, workers=WORKERS[:2], threads=THREADS.get(setup, 1))
    ) as run:
        result = run.go(row, 40 * len(row))
    assert result.violations == [], f"the logs are in {tmp_path}"
    assert set(result.hits) == {fault.__name__ for fault in row}
    assert result.counts["instances"] > 40 * len(row)
