"""The load's oracle lets a step with one attempt fail only in a crash, and knows every output."""

from contextlib import closing
from datetime import timedelta

import pytest

from stepwell import StepwellError, Workflows
from stepwell.testing import Harness
from tests.proof import checker

from . import flows, steps, verdict


@pytest.fixture
def wf(sqlite_url, tmp_path):
    with closing(Workflows(database_url=sqlite_url)) as wf:
        steps.register(wf, tmp_path)
        flows.publish_all(wf)
        yield wf


def codes(wf, *crashes):
    found = checker.check(
        wf,
        starts=[],
        oracle=lambda run: verdict.oracle(set(), crashes, run),
        handlers={},
        max_attempts=None,
        calls=None,
        effects=[],
        crashes=crashes,
    )
    return [each.code for each in found]


@pytest.mark.parametrize("code", ["lease_expired", "worker_timeout", "exception"])
def test_a_single_attempt_may_be_lost_only_to_a_crash_at_that_time(wf, monkeypatch, code):
    def refuse(*_):
        raise StepwellError(code, "it has no result")

    monkeypatch.setattr(steps, "value_of", refuse)
    with Harness(wf) as harness:
        run = wf.start("single", input={"n": 1})
        harness.drain()
    at, minute = wf.instances.get(run.id).steps[-1].finished_at, timedelta(minutes=1)

    assert codes(wf) == ["wrong_ending"]
    assert codes(wf, checker.Crash(at - 2 * minute, at - minute, 1)) == ["wrong_ending"]
    assert codes(wf, checker.Crash(at + minute, at + 2 * minute, 1)) == ["wrong_ending"]
    assert codes(wf, checker.Crash(at - minute, at, 1)) == ["wrong_ending"] * (code == "exception")


def test_a_step_that_misses_an_earlier_output_is_found(wf, monkeypatch):
    with Harness(wf) as harness:
        wf.start("quick", input={"n": 1})
        harness.drain()
        assert codes(wf) == []

        monkeypatch.setattr(steps, "value_of", lambda *given: flows.value_of(*given[:2], []))
        wf.start("quick", input={"n": 1})
        harness.drain()
    assert codes(wf) == ["wrong_output"]
