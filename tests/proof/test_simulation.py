"""The engine passes seeds, a seed replays, and the checker notices a safeguard that is missing."""

import os
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from stepwell.workflows.engine.background import sweep
from stepwell.workflows.store import due, events, transitions
from stepwell.workflows.store.tables import instances
from tests.proof.simulation import faults
from tests.proof.simulation.run import Simulation
from tests.support.servers import Postgres


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('simulation')}/test.db"
    with closing(Simulation(url)) as simulation:
        yield simulation


@pytest.fixture(scope="module")
def on_postgres():
    with Postgres(durable=False) as server, closing(Simulation(server.url)) as simulation:
        yield simulation


def passing(simulation, seeds):
    counts = defaultdict(Counter)
    for seed in seeds:
        result = simulation.run(seed)
        assert not result.violations, "\n".join(map(str, [f"seed {seed}", *result.violations]))
        for name, each in result.counts.items():
            counts[name] += each
    return counts


def test_seeds_pass_with_every_step_type_and_kind_of_fault(on_sqlite):
    counts = passing(on_sqlite, range(100))
    assert counts["visits"].keys() == {step.key for step in on_sqlite.wf.runtime.catalogue}
    assert counts["faults"].keys() == {*faults.KINDS, "message_reordered", "result_fenced_off"}
    assert counts["requests"].keys() >= {"cancel", "emit", "signal", "skip", "retry", "move"}


def test_seeds_pass_on_postgres_where_transactions_interleave(on_postgres):
    assert passing(on_postgres, range(20))["faults"]["waited_for_lock"]


@pytest.mark.parametrize("database", ["on_sqlite", "on_postgres"])
def test_a_seed_does_the_same_whatever_ran_before_it(request, database):
    simulation = request.getfixturevalue(database)
    first = [simulation.run(seed) for seed in range(4)]
    assert [simulation.run(seed) for seed in reversed(range(4))] == first[::-1]
    assert len({result.digest for result in first}) == 4


def test_a_seed_replays_in_another_process(on_sqlite):
    replayed = subprocess.run(
        [sys.executable, "-m", "tests.proof.simulation", "--replay", "5"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "random"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert replayed.stdout.endswith(f"digest {on_sqlite.run(5).digest}\n")


def without_the_fence(monkeypatch):
    """Every write takes the revision that the row wants."""
    write = transitions.write

    def unfenced(tx, states, *rest, **options):
        tx.atomic()
        for state in states:
            current = select(instances.c.revision).where(instances.c.id == state.id)
            state.revision = tx.run(current).scalar_one() + 1
        return write(tx, states, *rest, **options)

    monkeypatch.setattr(transitions, "write", unfenced)


def without_the_event_recheck(monkeypatch):
    """A wait that has subscribed does not look at the events that were matched before it."""
    candidates = events.candidates
    monkeypatch.setattr(
        events, "candidates", lambda *given, **more: candidates(*given, **more | {"probed": True})
    )


def without_the_resend(monkeypatch):
    duties = tuple(duty for duty in sweep._DUTIES if duty is not sweep.resend_lost)
    monkeypatch.setattr(sweep, "_DUTIES", duties)


def without_the_mark(monkeypatch):
    """The sweep does not see that a lost attempt had begun, and so gives it back uncharged."""
    lock_lost = due.lock_lost

    def unmarked(*given, **options):
        if lost := lock_lost(*given, **options):
            lost.state.running = False
        return lost

    monkeypatch.setattr(due, "lock_lost", unmarked)


def without_stored_outputs(monkeypatch):
    """A step sees only the outputs that its own worker has in memory."""
    monkeypatch.setattr("stepwell.workflows.store.instances.latest_output", lambda *_: None)


@pytest.mark.parametrize(
    ("take_out", "code", "words"),
    [
        (without_the_fence, "visit_repeated", ""),
        (without_the_event_recheck, "instance_stranded", "has come"),
        (without_the_resend, "stuck", "is still running"),
        (without_the_mark, "call_repeated", ""),
        (without_stored_outputs, "wrong_output", "should have given"),
    ],
)
def test_the_checker_names_what_a_missing_safeguard_lets_happen(on_sqlite, take_out, code, words):
    def shows_it(result):
        return any(each.code == code and words in each.message for each in result.violations)

    with pytest.MonkeyPatch.context() as monkeypatch:
        take_out(monkeypatch)
        failure = next(filter(shows_it, map(on_sqlite.run, range(500))))
        assert on_sqlite.run(failure.seed) == failure
    passing(on_sqlite, [failure.seed])
