"""What one release stores and sends, in the hands of another that runs beside it."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from stepwell import Workflows
from stepwell.tasks import names
from stepwell.testing import Harness
from stepwell.workflows.store import outbox
from tests.support.graphs import chain, publish

from .shapes import shapes

# Fields that the last release does not know as they are now, and why it may drop them.
HARMLESS = {"Subscription.any_of": "0.1.0 is stopped for the upgrade, and so never reads it"}

on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


@on_sqlite
def test_effects_keep_the_names_under_which_they_are_stored(wf):
    """Under another name, a visit that is in flight during an upgrade would perform it again."""
    released = {
        *("SetField", "StartChild", "EmitEvent", "MakeTransition", "Notify", "QueueWebhook"),
        *("OpenRound", "Reassign", "CloseRound", "OpenForm", "OpenFan", "CloseFan", "RevokeCall"),
    }
    assert released <= {effect.__name__ for effect in wf.runtime.performers}


def test_stored_json_has_the_fields_that_the_last_release_knows(release):
    """It would drop another as it writes the row back, and fail on a value of another type."""
    old, new = json.loads(release.run("tests.upgrades.shapes")), shapes()
    assert {"Waiting.timeout_at", "Signal.kind", "Plan.concurrency"} <= old.keys()
    known = tuple(field.partition(".")[0] + "." for field in old)  # the rest are in new columns
    changed = {f for f in old | new if f.startswith(known) and old.get(f) != new.get(f)}
    assert changed == HARMLESS.keys()


@on_sqlite
def test_an_outbox_entry_of_an_unknown_kind_is_kept_for_a_later_release(wf):
    delivered = []
    with Harness(wf) as harness:
        with wf.runtime.database.open() as tx:
            outbox.add(tx, [("telegram", {"text": "hello"})], harness.now)
        harness.travel(timedelta(seconds=1))
        [kept] = wf.outbox.failing()
        assert 'only a later release of stepwell can deliver a "telegram"' in kept.error

        wf.runtime.deliveries["telegram"] = lambda _runtime, payload: delivered.append(payload)
        harness.travel(timedelta(minutes=1))
    assert (delivered, wf.outbox.failing()) == ([{"text": "hello"}], [])


@on_sqlite
def test_a_message_with_more_in_it_is_carried_out(empty_url):
    with closing(Workflows(database_url=empty_url, broker_url="memory://")) as wf:
        wf.migrate()
        run = wf.start(publish(wf, "flow", chain())).id
        for name, args in (
            (names.VISIT, [run, "start", 1]),
            (names.SWEEP, []),
            (names.DELIVER, []),
        ):
            wf.celery.tasks[name].apply(args, {"later": True}, throw=True)
        assert wf.instances.get(run).status == "completed"
