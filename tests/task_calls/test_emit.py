"""`stepwell.emit`."""

import pytest

from stepwell.workflows.engine.execute import visit
from tests.engine.steering import Crash, deliver_and_crash, outlast_leases, rows, step
from tests.support.graphs import chain, node, publish

ON_SHIPPED = {"trigger": "event", "event": "custom.shipped"}
HEAR = node("hear", "wait", {"event": "custom.shipped"})


def tell(**config):
    return node(
        "tell", "stepwell.emit", {"event": "custom.shipped"} | config, retry={"backoff": [0]}
    )


def test_it_starts_and_wakes_instances_of_its_own_owner_alone(wf, harness):
    acme, other = wf.for_owner("acme"), wf.for_owner("other")
    for own in (acme, other):
        publish(own, "follows", chain(trigger=ON_SHIPPED))
    publish(wf, "waits", chain(HEAR))
    ours, theirs, nobodys = (each.start("waits").id for each in (acme, other, wf))
    harness.drain()

    run = acme.start(publish(acme, "flow", chain(tell(payload={"at": {"ref": "now"}}))), user="ada")
    output = step(harness.assert_completed(run), "tell").output
    (started,) = wf.instances.list(definition="follows")
    assert (output["started"], output["failed"]) == ([started.id], {})
    assert (started.owner, started.user) == ("acme", "ada")
    assert started.trigger["payload"] == {"at": "2027-01-04T09:00:00+00:00"}
    harness.assert_completed(ours)
    harness.assert_waiting_at(theirs, "hear")
    harness.assert_waiting_at(nobodys, "hear")


@pytest.mark.parametrize(
    ("config", "status"), [({}, "completed"), ({"subject": None}, "waiting")], ids=["same", "none"]
)
def test_its_own_later_wait_takes_it_if_the_subject_fits(wf, harness, config, status):
    wf.subjects.put("ticket", "1", {"text": "hello"})
    flow = publish(wf, "flow", chain(tell(**config), HEAR), "ticket")
    harness.assert_status(wf.start(flow, ("ticket", "1")), status)


class TestOnBothDatabases:
    @pytest.fixture
    def url(self, database_url):
        return database_url

    def test_a_crash_between_the_effect_and_the_transition_emits_once(
        self, wf, harness, monkeypatch
    ):
        perform = visit.effects.perform

        def perform_and_die(*arguments):
            perform(*arguments)
            raise Crash

        publish(wf, "follows", chain(trigger=ON_SHIPPED))
        run = wf.start(publish(wf, "flow", chain(tell()))).id
        with monkeypatch.context() as patch:
            patch.setattr(visit.effects, "perform", perform_and_die)
            deliver_and_crash(wf, run)
        assert (rows(wf, "events"), wf.instances.get(run).node) == (1, "tell")
        outlast_leases(harness)
        told = step(harness.assert_completed(run), "tell")
        (started,) = wf.instances.list(definition="follows")
        assert (told.attempt, told.output["started"], rows(wf, "events")) == (2, [started.id], 1)


def test_a_graph_that_starts_itself_stops_at_the_chain_limit(wf, harness):
    publish(wf, "echo", chain(tell(), trigger=ON_SHIPPED))
    wf.emit("custom.shipped")
    harness.drain()
    (last,) = wf.instances.list(status="failed")
    assert last.failure.code == "chain_depth_exceeded"
    assert wf.instances.count() == wf.settings.max_chain_depth + 1


def test_a_refused_start_is_reported_and_fails_nothing(wf, harness):
    publish(wf, "personal", chain(trigger=ON_SHIPPED, settings={"actor": "on_behalf_of"}))
    run = wf.start(publish(wf, "flow", chain(tell())))
    output = step(harness.assert_completed(run), "tell").output
    assert output["failed"] == {"personal": "missing_triggering_user"}


def test_an_owners_own_graph_cannot_forge_the_applications_events(wf, harness):
    forgery = chain(tell(event="invoice.paid"))
    (refusal,) = wf.for_owner("acme").validate(forgery).errors
    assert (refusal.code, '"custom.invoice.paid"' in refusal.message) == ("invalid_config", True)
    harness.assert_completed(wf.start(publish(wf, "flow", forgery), owner="acme"))


def test_it_is_authorised(wf, harness):
    wf.authorize(lambda actor, ability, ctx: ability != "stepwell.emit")
    run = wf.start(publish(wf, "flow", chain(tell())))
    assert harness.assert_failed(run).failure.code == "authorization_denied"
    assert rows(wf, "events") == 0


def test_a_payload_must_be_an_object(wf, harness):
    run = wf.start(publish(wf, "flow", chain(tell(payload={"ref": "now"}))))
    assert harness.assert_failed(run).failure.code == "invalid_payload"


@pytest.mark.parametrize("config", [{"event": "@ended"}, {"payload": {"a": {"ref": "input.a"}}}])
def test_faults_are_found_at_publish(wf, config):
    assert len(wf.validate(chain(tell(**config))).errors) == 1


def test_a_dry_run_emits_nothing(wf, harness):
    (action,) = wf.dry_run(chain(tell())).actions
    assert (action.description, rows(wf, "events")) == ("Emits custom.shipped", 0)
