"""A claim that the server commits after its worker has given the connection up."""

import threading
from contextlib import ExitStack, contextmanager

import pytest

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.store import claims, outbox
from stepwell.workflows.worker.process import deliver_due
from tests.engine.steering import deliver
from tests.fleet.waiting import until
from tests.support.graphs import chain, publish

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@contextmanager
def committing_late(wf, monkeypatch, module, name):
    """The first such claim loses its connection, and commits as the block ends."""
    claim, cut = getattr(module, name), threading.Event()
    with ExitStack() as server:

        def cut_off(tx, *arguments, **keywords):
            if cut.is_set():
                return claim(tx, *arguments, **keywords)
            cut.set()
            unfinished = server.enter_context(wf.runtime.database.open())
            unfinished.atomic()
            assert claim(unfinished, *arguments, **keywords)
            raise DatabaseUnavailable("database_unavailable", "the connection was cut")

        monkeypatch.setattr(module, name, cut_off)
        yield


def test_a_claim_that_commits_late_does_not_wait_for_its_deadline(make, monkeypatch):
    wf = make(broker_url="memory://")
    run = wf.start(publish(wf, "flow", chain())).id
    with committing_late(wf, monkeypatch, claims, "named"):
        deliver(wf, run)
    assert wf.instances.get(run).path == ["start"]

    def is_completed():
        wf.sweep()
        deliver(wf, run)
        return wf.instances.get(run).status == "completed"

    until(is_completed)


def test_nor_does_a_claim_of_a_delivery(make, monkeypatch):
    wf, heard = make(broker_url="memory://"), []
    wf.on("instance.started")(heard.append)
    deliver(wf, wf.start(publish(wf, "flow", chain())).id)
    with committing_late(wf, monkeypatch, outbox, "claim"), pytest.raises(DatabaseUnavailable):
        deliver_due(wf.runtime)
    assert heard == []

    def is_heard():
        wf.sweep()
        deliver_due(wf.runtime)
        return heard

    until(is_heard)
