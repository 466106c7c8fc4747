"""A claim that the server commits after its worker has given the connection up."""

import threading
from contextlib import ExitStack

import pytest

from stepwell.workflows.store import claims
from stepwell.workflows.store.connect import DatabaseUnavailable
from tests.engine.steering import deliver
from tests.fleet.waiting import until
from tests.support.graphs import chain, publish


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_claim_that_commits_late_does_not_wait_for_its_deadline(make, monkeypatch):
    wf, claim = make(broker_url="memory://"), claims.named
    run = wf.start(publish(wf, "flow", chain())).id

    cut = threading.Event()
    with ExitStack() as server:

        def cut_off(tx, lease, instance_ids):
            if cut.is_set():
                return claim(tx, lease, instance_ids)
            cut.set()
            unfinished = server.enter_context(wf.runtime.database.open())
            unfinished.atomic()
            assert claim(unfinished, lease, instance_ids)
            raise DatabaseUnavailable("database_unavailable", "the connection was cut")

        monkeypatch.setattr(claims, "named", cut_off)
        deliver(wf, run)
    assert wf.instances.get(run).path == ["start"]

    def is_completed():
        wf.sweep()
        deliver(wf, run)
        return wf.instances.get(run).status == "completed"

    until(is_completed)
