"""An outage in the midst of a delivery from the outbox, whose worker lives on."""

from datetime import timedelta

import pytest

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.store import outbox
from stepwell.workflows.worker.process import deliver_due
from tests.engine.steering import deliver, lose_messages, rows
from tests.support.graphs import chain, publish


@pytest.fixture
def heard(wf, harness):
    """One call of a listener is due."""
    calls = []
    wf.on("instance.started")(calls.append)
    deliver(wf, wf.start(publish(wf, "flow", chain())).id)
    lose_messages(wf)
    assert rows(wf, "outbox") == 1
    return calls


def fail_once(monkeypatch, name, *, after_it_commits):
    real = getattr(outbox, name)

    def failing(tx, *arguments):
        monkeypatch.setattr(outbox, name, real)
        if after_it_commits:
            real(tx, *arguments)
            tx.connection.commit()
        raise DatabaseUnavailable("database_unavailable", "the connection was cut")

    monkeypatch.setattr(outbox, name, failing)


def test_a_claim_whose_reply_is_lost_does_not_hold_the_entry_until_its_deadline(
    wf, harness, heard, monkeypatch
):
    fail_once(monkeypatch, "claim", after_it_commits=True)
    with pytest.raises(DatabaseUnavailable):
        deliver_due(wf.runtime)
    assert heard == []

    wf.sweep()
    harness.travel(timedelta(seconds=2))
    assert len(heard) == 1


def test_a_delivery_is_noted_as_done_once_the_database_is_back(wf, heard, monkeypatch):
    fail_once(monkeypatch, "finish", after_it_commits=False)
    deliver_due(wf.runtime)
    assert (len(heard), rows(wf, "outbox")) == (1, 0)
