"""The deep check passes a sound database, and names each kind of damage to it."""

from contextlib import contextmanager, nullcontext
from datetime import timedelta
from unittest.mock import patch

import pytest
from sqlalchemy import text, update

from stepwell.tasks import doctor_checks
from stepwell.workflows.operations.upkeep import deep
from stepwell.workflows.operations.upkeep.queries import integrity
from stepwell.workflows.store import derived
from stepwell.workflows.store.tables import instances
from tests.support.graphs import chain, graph, node, publish
from tests.upkeep.support import call, waiting

REMINDER = {"after": "PT1M", "actions": [{"type": "start_workflow", "definition": "quick"}]}
QUICK = [node("a", "t.nothing"), node("b", "t.nothing")]


@pytest.fixture
def sound(wf, harness):
    """The ids of instances in many states, by name."""
    wf.step("t.fail")(lambda ctx: ctx.fail("no", "never"))
    caught = graph([node("a", "t.fail")], ["start a", "a done", "a error done"])
    flows = {
        "quick": chain(*QUICK),
        "caught": caught,
        "failed": chain(node("a", "t.fail")),
        "waits": waiting(),
        "received": waiting("came"),
        "escalated": chain(node("wait", "wait", {"event": "never"}, escalations=[REMINDER])),
        "parent": chain(call("waits", wait=True)),
        "map": chain(node("map", "stepwell.map", {"definition": "waits", "items": [1]})),
        "limited": chain(node("wait", "wait", {"event": "never"}), settings={"concurrency": 1}),
        "moved": chain(node("a", "t.nothing"), node("wait", "wait", {"event": "later"})),
    }
    flows["map"]["edges"][1:] = [
        {"from": "map", "outcome": each, "to": "done"} for each in ("completed", "failed")
    ]
    ids = {key: wf.start(publish(wf, key, flow)).id for key, flow in flows.items()}
    harness.drain()
    ids |= {"queued": wf.start("limited").id, "paused": wf.start("quick").id}
    ids |= {"skipped": wf.start("failed").id, "cancelled": wf.start("waits").id}
    wf.instances.pause(ids["paused"])
    wf.emit("came")
    harness.travel(timedelta(minutes=2))
    wf.instances.retry(ids["failed"])
    wf.instances.skip(ids["skipped"])
    wf.instances.cancel(ids["cancelled"])
    publish(wf, "moved", chain(node("renamed", "wait", {"event": "later"}), *QUICK[1:]))
    wf.instances.move(ids["moved"], mapping={"wait": "renamed"})
    wf.emit("later")
    harness.drain()
    return ids


def found(wf):
    return list(deep.violations(wf.runtime))


@contextmanager
def damaged(wf, statements, instance_id):
    """The check reads in the transaction that does the damage, which is then rolled back."""
    database = wf.runtime.database
    with database.open() as tx:
        tx.atomic()
        for statement in statements.split(";"):
            tx.run(text(statement.replace("@", "stepwell_")), id=instance_id)
        if "phase" not in statements:
            tx.run(update(instances).values(derived.of(instances.c)))
        with (
            patch.object(database, "open", lambda: nullcontext(tx)),
            patch.object(integrity, "freeze"),
        ):
            yield
        tx.connection.rollback()


RUN, ROW = "WHERE instance_id = :id", "WHERE id = :id"
CHILD_ENDS = "UPDATE @instances SET ended_at = created_at WHERE parent_id = :id"
EVENT = (
    "INSERT INTO @events (id, name, owner, subject, target_id, payload, chain, matched,"
    " created_at, committed_by) VALUES ('e', 'go', '', '', {}, '{{}}', 0, TRUE,"
    " '2027-02-01 00:00:00.000000', '2027-02-01 00:00:00.000000')"
)
DAMAGE = [
    ("waits", f"UPDATE @instances SET phase = 'running' {ROW}", "instance_misfiled", "indexed"),
    ("quick", f"DELETE FROM @step_runs {RUN} AND node = 'a'", "path_broken", "number 2 is missing"),
    ("quick", f"UPDATE @step_runs SET node = 'x' {RUN} AND node = 'b'", "path_broken", "ran x"),
    ("quick", f"UPDATE @step_runs SET outcome = 'x' {RUN}", "path_broken", "no edge"),
    ("quick", f"UPDATE @step_runs SET visit = 2 {RUN}", "path_broken", "logged as visit 2"),
    ("quick", f"UPDATE @instances SET node = 'a' {ROW}", "path_broken", "it is at a"),
    ("quick", f"UPDATE @instances SET status = 'cancelled' {ROW}", "path_broken", "yet its last"),
    ("quick", f"UPDATE @instances SET status = 'running' {ROW}", "path_broken", "time of ending"),
    ("caught", f"UPDATE @step_runs SET outcome = 'next' {RUN}", "path_broken", "went on from a"),
    ("failed", f"DELETE FROM @step_runs {RUN} AND attempt = 2", "path_broken", "at attempt 2"),
    ("skipped", f"DELETE FROM @step_runs {RUN} AND status = 'failed'", "path_broken", "attempt 1"),
    ("moved", f"DELETE FROM @audit {RUN}", "path_broken", "leads to renamed"),
    ("skipped", f"UPDATE @step_runs SET status = 'completed' {RUN}", "visit_repeated", "ran again"),
    ("waits", f"UPDATE @instances SET steps = 1 {ROW}", "visit_repeated", "live again"),
    ("quick", f"UPDATE @instances SET steps = 2 {ROW}", "visit_repeated", "back at number 2"),
    ("received", f"DELETE FROM @inbox {RUN}", "wait_refired", "took only 0"),
    (
        "received",
        EVENT.format(":id") + "; INSERT INTO @inbox VALUES (:id, 'e', TRUE)",
        "wait_refired",
        "2 events in 1 waits",
    ),
    (
        "cancelled",
        "INSERT INTO @waits VALUES (:id, 'go', '', '', '', '', NULL)",
        "wait_refired",
        "still subscribed",
    ),
    (
        "escalated",
        "INSERT INTO @escalations (instance_id, node, visit, attempt, level, at)"
        f" SELECT instance_id, node, visit, 2, level, at FROM @escalations {RUN}",
        "wait_refired",
        "fired 2 times",
    ),
    ("waits", f"DELETE FROM @waits {RUN}", "instance_stranded", "no subscription"),
    (
        "waits",
        f"DELETE FROM @waits {RUN}; UPDATE @instances SET wait = NULL {ROW}",
        "instance_stranded",
        "no worker, timer or wait",
    ),
    ("waits", f"UPDATE @instances SET token = 't' {ROW}", "instance_stranded", "claim on wait"),
    (
        "waits",
        f"UPDATE @instances SET wait = replace(wait, 'true', 'false') {ROW}",
        "instance_stranded",
        "without having looked",
    ),
    ("waits", EVENT.format("NULL"), "instance_stranded", "go has come"),
    (
        "waits",
        EVENT.format(":id") + "; INSERT INTO @inbox VALUES (:id, 'e', FALSE)",
        "instance_stranded",
        "go has come",
    ),
    ("parent", CHILD_ENDS, "instance_stranded", "a child has ended"),
    ("map", CHILD_ENDS, "instance_stranded", "a child has ended"),
    ("paused", f"UPDATE @instances SET paused_at = NULL {ROW}", "instance_stranded", "pause"),
    ("queued", "DELETE FROM @permits WHERE granted", "instance_stranded", "nothing will free"),
    ("quick", f"UPDATE @instances SET version_id = 'x' {ROW}", "history_unchecked", "gone"),
]


def test_each_kind_of_damage_is_named(wf, sound, subtests):
    assert found(wf) == []
    for name, statements, code, words in DAMAGE:
        with subtests.test(words), damaged(wf, statements, sound[name]):
            (violation,) = [each for each in found(wf) if each.instance_id == sound[name]]
            assert (violation.code, words in violation.message) == (code, True), violation


def test_the_doctor_looks_deep_only_when_asked_and_names_a_few(wf, sound, monkeypatch):
    monkeypatch.setattr(doctor_checks, "examine", lambda runtime, app: [])
    monkeypatch.setattr(deep, "PAGE", 4)
    assert wf.doctor(deep=True).passes()
    with wf.runtime.database.open() as tx:
        tx.run(text("DELETE FROM stepwell_step_runs WHERE node = 'start'"))
    assert wf.doctor().passes()
    finding = wf.doctor(deep=True).findings[0]
    assert (finding.severity, finding.code) == ("error", "path_broken")
    assert f": {wf.instances.count() - 2}, such as " in finding.message  # two are at their trigger
    assert finding.message.count("is missing") == 3


def test_a_commit_in_the_middle_of_a_page_is_no_alarm(wf, harness, monkeypatch):
    run = wf.start(publish(wf, "quick", chain(*QUICK)))
    page = integrity.page

    def read_then_run(*arguments):
        rows = page(*arguments)
        harness.drain()
        return rows

    monkeypatch.setattr(integrity, "page", read_then_run)
    assert found(wf) == []
    assert wf.instances.get(run.id).status == "completed"
