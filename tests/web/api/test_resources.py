"""Records, calendars, webhooks, refused work and upkeep."""

import json

import pytest

from stepwell import StepwellError
from stepwell.tasks import public_tasks
from tests.support.graphs import publish

from .support import HOOKED, NOWHERE, TELLING, WAITING, each


def test_subjects_and_owners(api, wf):
    api.ok("PATCH /subjects/order/2030/7", {"fields": {"total": "0.10"}}, owner="acme")
    assert api.ok("GET /subjects/order/2030/7") == {"fields": {"total": "0.10"}}
    api.ok("POST /subjects/order/2030/7/touch")
    api.ok("DELETE /subjects/order/2030/7")
    assert api.refused("POST /subjects/order/2030/7/touch") == (404, "subject_missing")
    api.ok("PATCH /owners/acme", {"fields": {"plan": "gold"}})
    assert api.ok("GET /owners/acme") == {"fields": {"plan": "gold"}}
    for action in ("pause", "resume"):
        api.ok(f"POST /owners/acme/{action}", {"reason": "unpaid"})
        assert api.ok("GET /paused-owners/acme") == {"paused": action == "pause"}
    entries = api.all("/audit", user="ada")
    assert each(entries, "action") == ["owner.resumed", "owner.paused"]


def test_calendars(api):
    for name in "cab":
        api.ok(f"PUT /calendars/{name}", {"hours": {"mon-fri": ["08:00-17:00"]}})
    addition = {
        "start": "2030-01-04T16:00:00Z",
        "duration": {"amount": 2, "unit": "business_hours"},
    }
    assert api.ok("POST /calendars/opening_hours:a/add", addition) == {"at": "2030-01-07T09:00:00Z"}
    assert each(api.all("/calendars"), "name") == ["a", "b", "c"]
    assert api.ok("GET /calendars/b")["hours"]["tue"] == ["08:00-17:00"]
    api.ok("DELETE /calendars/b")
    assert api.refused("GET /calendars/b") == (404, "calendar_missing")


def test_endpoints_and_their_deliveries(api, wf, no_deliveries):
    made = [api.ok("POST /endpoints", {"name": name, "url": NOWHERE}) for name in "abc"]
    assert each(api.all("/endpoints"), "name") == ["a", "b", "c"]
    assert api.ok("POST /endpoints/a/rotate")["secret"] != made[0]["secret"]
    api.ok("PATCH /endpoints/b", {"enabled": False})
    changed = api.ok("PATCH /endpoints/b", {"events": ["told"]})
    assert (changed["url"], changed["enabled"], changed["events"]) == (NOWHERE, False, ["told"])
    assert api.ok("GET /endpoints/b") == changed
    assert "secret" not in changed
    api.ok("DELETE /endpoints/b")
    assert api.refused("GET /endpoints/b") == (404, "endpoint_not_found")
    publish(wf, "tells", TELLING)
    ids = [api.start("tells") for _ in range(3)]
    deliveries = api.all("/webhook-deliveries", endpoint="a")
    assert each(deliveries, "instance_id") == ids[::-1]
    assert "told" in api.ok(f"GET /webhook-deliveries/{deliveries[0]['id']}")["body"]
    before = len(no_deliveries)
    api.ok(f"POST /webhook-deliveries/{deliveries[0]['id']}/resend")
    assert len(no_deliveries) == before + 1


def test_hooks(api, client_of, wf):
    publish(wf, "hooked", HOOKED)
    first = api.ok("GET /definitions/hooked/hook")
    assert api.ok("POST /definitions/hooked/hook/rotate-secret")["secret"] != first["secret"]
    assert api.ok("POST /definitions/hooked/hook/rotate-address")["path"] != first["path"]
    assert api.ok("PUT /definitions/hooked/hook", {"verify": "github"})["verify"] == "github"
    assert client_of("author").refused("GET /definitions/hooked/hook") == (403, "role_too_low")


def test_refused_messages(api, wf):
    body, error = json.dumps([["waits"], {}, {}]), StepwellError("unknown_definition", "not yet")
    for task_id in "abc":
        public_tasks.keep_refusal(wf.runtime, "stepwell.start", task_id, body, error)
    kept = api.all("/refused")
    assert each(kept, "task_id") == ["c", "b", "a"]
    assert api.ok(f"POST /refused/{kept[0]['id']}/resend")["created"]
    api.ok(f"DELETE /refused/{kept[1]['id']}")
    assert api.all("/refused") == kept[2:]


def test_failing_listeners(api, wf):
    wf.on("instance.started")(lambda event: 1 / 0)
    ids = [api.start() for _ in range(3)]
    failing = api.all("/outbox/failing")
    assert [entry["payload"]["event"]["instance_id"] for entry in failing] == ids


def test_export_erasure_pruning_and_the_doctor(api, wf):
    id = api.start(owner="acme")
    lines = api.call("GET /export", owner="acme").text.splitlines()
    assert [json.loads(line) for line in lines] == list(wf.export_data(owner="acme"))
    assert id in "".join(lines)
    assert api.refused("GET /export") == (422, "invalid_argument")
    assert api.ok("POST /erase", {"owner": "acme"})["cancelled"] == 1
    wf.instances.cancel(api.start())
    assert api.ok("POST /prune", {"older_than_days": 0})["instances"] == 1
    assert wf.instances.count() == 0
    assert each(api.ok("GET /doctor")["findings"], "code") == [f.code for f in wf.doctor().findings]


def test_tokens_are_listed_and_revoked(api, client_of):
    grace = client_of("viewer", user="grace")
    (token,) = api.all("/tokens", user="grace")
    assert "secret" not in token
    api.ok(f"DELETE /tokens/{token['id']}")
    assert grace.refused("GET /instances") == (401, "invalid_token")


def test_an_owner_reaches_nothing_of_another(api, client_of, wf):
    publish(wf, "orders", WAITING, "order")
    publish(wf, "theirs", WAITING, owner="other")
    wf.subjects.put("order", 7, {"total": 5}, "other")
    id, acme = api.start("orders", subject=["order", 7], key="k"), client_of(owner="acme")
    for line, body in {
        "POST /instances": {"definition": "orders"},
        "POST /events": {"event": "paid"},
        "POST /graphs/dry-run": {"definition": "orders"},
        "POST /graphs/explore": {"graph": WAITING, "subject_type": "order"},
    }.items():
        theirs, nobodys = (acme.call(line, body | {"subject": ["order", n]}) for n in (7, 8))
        assert (theirs.status_code, theirs.text) == (404, nobodys.text.replace("8", "7"))
    for line in (
        "GET /subjects/order/7",
        "DELETE /subjects/order/7",
        "POST /subjects/order/7/touch",
    ):
        assert acme.refused(line) == (404, "subject_missing")
    assert acme.refused("PATCH /subjects/order/7", {"fields": {}}) == (404, "subject_missing")
    for path in ("instances", "definitions", "overview", "audit", "export", "catalogue/choices"):
        assert acme.refused(f"GET /{path}", owner="other") == (404, "owner_mismatch")
    assert [acme.all("/instances", search=text) for text in (id, "k", "7")] == [[], [], []]
    assert acme.ok("POST /bulk/cancel", {"ids": [id]})["matched"] == 0
    assert acme.call("GET /export", subject_type="order", subject_id=7).text == ""
    assert acme.ok("POST /erase", {"subject": ["order", 7]})["cancelled"] == 0
    assert wf.instances.get(id).status == "waiting"


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("GET /doctor", None),
        ("GET /outbox/failing", None),
        ("POST /prune", {}),
        ("POST /erase", {"owner": "acme"}),
        ("POST /owners/acme/resume", None),
        ("PATCH /owners/acme", {"fields": {"plan": "gold"}}),
    ],
)
def test_what_only_the_application_may_do(client_of, line, body):
    assert client_of(owner="acme").refused(line, body) == (403, "app_wide_only")
