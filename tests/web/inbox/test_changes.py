"""An answer with a digest counts only while the subject is as it was shown."""

import pytest

from tests.approvals.office import asking, people, stage
from tests.support.graphs import graph, node, publish

FORM = node("ask", "stepwell.form", {"assignees": people("ada"), "schema": {"type": "object"}})
KINDS = {
    "approval": (asking(stage("ada")), "decide", {"decision": "approve", "stage_number": 1}),
    "form": (graph([FORM], ["start ask", "ask submitted done"]), "submit", {"data": {}}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_stale_digest_is_refused_and_a_fresh_one_taken(wf, harness, office, http, kind):
    flow, verb, body = KINDS[kind]
    wf.subject("invoice", fields={"total": "integer"})
    wf.subjects.put("invoice", 1, {"total": 250})
    started = wf.start(publish(wf, "pay", flow, "invoice"), ("invoice", 1))
    harness.drain()
    (asked,) = getattr(wf, f"{kind}s").of_instance(started.id)
    ada, path = http("ada"), f"/{kind}s/{asked.id}"
    stale = body | {"digest": ada.ok(f"GET {path}")["context"]["digest"]}

    wf.subjects.put("invoice", 1, {"total": 9000})

    assert ada.refused(f"POST {path}/{verb}", stale) == (409, f"{kind}_changed")
    assert http("bob").refused(f"POST {path}/{verb}", stale)[0] == 403
    now = ada.ok(f"GET {path}")
    assert (now[kind]["status"], now["context"]["fields"][0]["value"]) == ("pending", "9000")
    fresh = body | {"digest": now["context"]["digest"]}
    assert ada.ok(f"POST {path}/{verb}", fresh)["status"] != "pending"
