"""Whether a claimed visit runs here and now."""

import pytest
from msgspec.structs import replace

from stepwell import Workflows
from stepwell.testing import Harness
from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.store import instances
from stepwell.workflows.store.rows import Waiting
from stepwell.workflows.worker.claim import Claim, Move, Source
from stepwell.workflows.worker.policy import next_move
from tests.support.graphs import chain, node, publish

NODES = [
    node("plain", "t.plain"),
    node("far", "t.far"),
    node("limited", "t.limited"),
    node("pause", "delay", {"for": "PT1S"}),
]


@pytest.fixture(scope="module")
def claim_at(tmp_path_factory):
    wf = Workflows(database_url=f"sqlite:///{tmp_path_factory.mktemp('policy')}/test.db")
    wf.migrate()
    for name, options in {
        "plain": {},
        "far": {"queue": "far"},
        "limited": {"concurrency": 1},
    }.items():
        wf.step(f"t.{name}", **options)(lambda ctx: None)
    with Harness(wf):
        run = wf.start(publish(wf, "flow", chain(*NODES))).id
        with wf.runtime.database.open() as tx:
            instance = instances.get(tx, run)
            program = wf.runtime.program(tx, instance.origin.version_id)

    def make(at, facts):
        claim = Claim(wf.runtime, program, instance, Source(None, "stepwell"))
        claim.state = replace(
            claim.state,
            node=at,
            step_type=program.graph.nodes[at].type,
            steps=claim.first_step + ("moved" in facts),
            alone="crashed" in facts,
            wait=Waiting() if "waits" in facts else None,
        )
        claim.origin = replace(claim.origin, subject_type="order" * ("subject" in facts))
        claim.step = wf.runtime.catalogue.get(claim.state.step_type)
        claim.has_result, claim.has_begun_to_wait = "result" in facts, "subscribed" in facts
        if claim.has_result or claim.has_begun_to_wait:
            claim.pending = c.Transition(claim.origin, claim.state)
        return claim

    yield make
    wf.close()


@pytest.mark.parametrize(
    ("at", "facts", "move"),
    [
        ("start", "", Move.RUN),
        ("pause", "moved result", Move.RUN),
        ("plain", "waits", Move.RUN),
        ("far", "waits", Move.RUN),
        ("plain", "", Move.MARK),
        ("plain", "moved result", Move.MARK),
        ("pause", "crashed", Move.MARK),
        ("pause", "waits subscribed", Move.COMMIT),
        ("pause", "moved result subject", Move.COMMIT),
        ("done", "moved result subject", Move.RUN),
        ("limited", "", Move.ASK),
        ("limited", "moved result", Move.COMMIT),
        ("far", "", Move.HAND_BACK),
        ("plain", "moved late", Move.HAND_BACK),
        ("plain", "late", Move.MARK),
        ("done", "moved late", Move.RUN),
        ("done", "moved broker", Move.HAND_BACK),
        ("plain", "broker", Move.MARK),
    ],
)
def test_the_next_move(claim_at, at, facts, move):
    claim = claim_at(at, facts.split())
    assert next_move(claim, runs_on="broker" not in facts, must_yield="late" in facts) is move
