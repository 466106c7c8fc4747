"""What every route does with its input, and the document that describes them."""

import asyncio
import json
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio.to_thread
import httpx
import pytest
from fastapi.testclient import TestClient

from tests.support.graphs import chain, publish

from .support import HOURLY, Client, application, refusal

JSON = {"Content-Type": "application/json"}


def test_numbers_keep_every_digit(api, wf):
    publish(wf, "hears", chain(trigger={"trigger": "event", "event": "paid"}))
    whole, fraction = "9" * 300, "0.12345678901234567890123"
    body = f'{{"event": "paid", "payload": {{"n": [{whole}, {fraction}, 0.1, 2.0]}}}}'
    (id,) = api.post("/events", content=body, headers=JSON).json()["started"]
    assert f'[{whole},"{fraction}",0.1,2.0]' in api.get(f"/instances/{id}").text


@pytest.mark.parametrize(
    "value",
    [
        '"\\u0000"',
        '"\\ud800"',
        '{"\\udfff": 1}',
        "NaN",
        "1e999999",
        pytest.param("9" * 5000, id="long"),
        '{"a": 1, "a": 2}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_json_that_could_not_be_stored_is_refused(api, value):
    for path, body in (
        ("/events", f'{{"event": "paid", "payload": {{"n": {value}}}}}'),
        ("/definitions/waits/retire", f'{{"reason": {value}}}'),  # whose body is optional
    ):
        assert refusal(api.post(path, content=body, headers=JSON))[0] == 422
        stranger = api.post(path, content=body, headers=JSON | {"Authorization": "Bearer no"})
        assert stranger.status_code == 401
    assert api.ok("GET /definitions/waits")["status"] == "active"


def test_bad_addresses_are_refused(api):
    huge = "9" * 30
    for address in (
        "/instances/a%00",
        "/instances?search=%00",
        "/instances?since=0000-01-01T00:00:00Z",
        "/instances?since=0001-01-01T00:00:00%2B10:00",
        "/instances?until=2030-01-01T00:00:00",
        "/instances?stauts=failed",
        "/instances?subject_id=7",
        "/instances/x/wait?timeout=nan",
        f"/instances?limit={huge}",
        f"/definitions/waits/versions?cursor={huge}",
        f"/outbox/failing?cursor={huge}",
        "/refused?cursor=x",
    ):
        assert refusal(api.get(address))[0] == 422, address


@pytest.mark.parametrize("huge", [10**400, -(2**63) - 1, 2**31], ids=["long", "low", "high"])
def test_huge_integers_are_refused(api, wf, huge):
    id, since = api.start(), "2030-01-01T00:00:00Z"
    wf.calendars.put("a", {"mon": ["08:00-17:00"]})
    duration = {"amount": huge, "unit": "business_days"}
    for line, body, query in (
        (f"POST /instances/{id}/move", {"to": huge}, {}),
        ("POST /bulk/move", {"to": huge, "filter": {"definition": "waits"}}, {}),
        ("POST /definitions/waits/diff", {"graph": HOURLY, "before": huge}, {}),
        ("POST /graphs/dry-run", {"definition": "waits", "version": huge}, {}),
        ("POST /graphs/schedule", {"graph": HOURLY, "count": huge}, {}),
        ("POST /calendars/opening_hours:a/add", {"start": since, "duration": duration}, {}),
        ("POST /prune", {"older_than_days": huge}, {}),
        ("GET /instances", None, {"definition": "waits", "version": huge}),
        (f"GET /instances/{id}/results", None, {"visit": huge}),
        ("GET /overview", None, {"buckets": huge}),
    ):
        assert api.refused(line, body, **query)[0] in (404, 422), line


def test_a_body_must_be_json_with_known_fields(api):
    path = "/definitions/waits/retire"
    assert refusal(api.post(path, content="{}")) == (415, "unsupported_media_type")
    assert api.refused(f"POST {path}", {"user": "grace"}) == (422, "invalid_request")


def test_the_setting_is_the_only_limit_on_a_body(app, sqlite_url):
    limit = 9 * 2**20
    with closing(application(sqlite_url, max_request_bytes=limit)) as wf:
        app.state.wf = wf
        post = partial(Client(wf, app).post, "/definitions/waits/retire", headers=JSON)
        assert refusal(post(content=b"{}".ljust(limit + 1))) == (413, "payload_too_large")
        assert post(content=b"{}".ljust(limit)).status_code == 204


def test_waiting_callers_hold_no_thread(api, app):
    id = api.start()

    async def wait_and_signal():
        anyio.to_thread.current_default_thread_limiter().total_tokens = 1
        options = {"base_url": api.base_url, "headers": api.headers}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as client:
            waits = asyncio.gather(*(client.get(f"/instances/{id}/wait") for _ in range(3)))
            await asyncio.sleep(0.2)
            await client.post(f"/instances/{id}/signals", json={"event": "paid"})
            return [each.json()["status"] for each in await waits]

    assert asyncio.run(wait_and_signal()) == ["completed"] * 3


def test_the_consoles_copy_of_the_document_is_current(api):
    file = Path(__file__).parents[3] / "console" / "openapi.json"
    current = json.loads(file.read_text(encoding="utf-8")) == api.ok("GET /openapi.json")
    assert current, "run `make openapi`"


def test_the_document_is_made_off_the_event_loop_and_names_its_prefix(app, monkeypatch):
    def generate():
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        return {"paths": {}}

    monkeypatch.setattr(app, "openapi", generate)
    mounted = TestClient(app, "http://localhost", root_path="/flows")
    document = mounted.get("/flows/api/openapi.json").json()
    assert document == {"paths": {}, "servers": [{"url": "/flows"}]}
