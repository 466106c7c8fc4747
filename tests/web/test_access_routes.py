"""Walks every route that the app has. A new one fails here until `route_table` lists it."""

import re
import socket
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from stepwell import Workflows
from stepwell.testing import Harness
from stepwell.web.callers import Role
from tests.support.graphs import publish

from .route_table import APP_WIDE, BY_ROLE, MAKE_A_COPY
from .tenant import WAITING, Tenant

TABLE = {
    route: (Role(role), request)
    for role, routes in BY_ROLE.items()
    for route, request in routes.items()
}
# What a request without credentials gets from each route that needs no caller.
OPEN = {
    "GET /api/openapi.json": {200},
    "GET /": {200},
    "GET /favicon.svg": {200},
    "GET /assets/{}": {404},
    "GET /healthz": {200},
    "GET /readyz": {200},
    "GET /sign-in": {200},
    "POST /sign-in": {422},
    "POST /sign-out": {403},
    "POST /hooks/{}": {404},
    "POST /webhooks/{}": {404},
    "GET /approve/{}": {403},
    "POST /approve/{}": {403},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its endpoints are at a port of our own, and the harness sends nothing."""
    url = f"sqlite:///{tmp_path_factory.mktemp('routes')}/test.db"
    with (
        socket.socket() as held,
        closing(Workflows(database_url=url, allowed_networks=["127.0.0.1/32"])) as wf,
        Harness(wf, datetime(2027, 1, 11, tzinfo=UTC), deliver=False) as harness,
        TestClient(wf.asgi(), "http://localhost") as client,
    ):
        held.bind(("127.0.0.1", 0))
        acme = Tenant(wf, harness, "acme", f"http://127.0.0.1:{held.getsockname()[1]}/")

        def call(route, given=(), role=None, owner=None, query=None):
            """Always as ada, so that only the role and the owner differ."""
            (method, path), values = route.split(), route.count("{}")
            path = path.format(*given[:values] or ["x"] * values)
            token = role and wf.tokens.create("ada", role, owner).secret
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            body = given[values] if len(given) > values else None
            return client.request(method, path, json=body, params=query, headers=headers)

        yield SimpleNamespace(app=client.app, acme=acme, call=call)


def found_in(app):
    """A mount or a socket has no methods, and so fails here."""
    return {
        f"{method} {re.sub(r'{[^}]*}', '{}', route.path)}"
        for route in iter_route_contexts(app.routes)
        for method in route.methods - {"HEAD"} or route.methods
    }


def in_api(route):
    return route.replace(" ", " /api")


def code(answer):
    return answer.status_code, answer.json()["code"] if answer.is_error else None


def test_the_table_lists_every_route_once(site):
    assert found_in(site.app) == {*map(in_api, TABLE), *OPEN, "GET /metrics"}
    assert len(TABLE) == sum(map(len, BY_ROLE.values()))
    assert [route for route, (_, request) in TABLE.items() if "{}" in route and not request] == []


def test_only_the_listed_routes_are_open(site):
    for route in found_in(site.app):
        answer = site.call(route)
        assert answer.status_code in OPEN.get(route, {401}), route
        assert "content-security-policy" in answer.headers, route


@pytest.mark.parametrize("route", TABLE)
def test_a_route_needs_its_role_and_its_owner(site, route):
    (least, request), line = TABLE[route], in_api(route)
    given = request(site.acme) if request else ()
    for role in (role for role in Role if role < least):
        assert code(site.call(line, given, role, "acme")) == (403, "role_too_low")

    if route in APP_WIDE:
        assert code(site.call(line, given, least, "acme")) == (403, "app_wide_only")
        assert site.call(line, given, least).is_success
    elif request:
        query = {"owner": "acme"} if route in MAKE_A_COPY else None
        stranger = site.call(line, given, "operator", "globex", query)
        assert stranger.status_code == 404, stranger.text
        own = site.call(line, given, least, "acme", query)
        assert own.is_success, own.text
    else:  # with no body, which some need
        answer = site.call(line, given, least, "globex")
        assert answer.status_code in (200, 422), answer.text
        assert "acme" not in answer.text


def test_no_list_shows_another_owners_data(site):
    acme = site.acme
    for make in (acme.approval, acme.form, acme.delivery, acme.refusal, acme.calendar, acme.failed):
        make()
    for route, (_, request) in TABLE.items():
        if route.startswith("GET ") and not request and route not in APP_WIDE:
            for query in (None, {"owner": "acme"}):
                answer = site.call(in_api(route), (), "operator", "globex", query)
                assert answer.status_code in (404, 422) or "acme" not in answer.text, route
    assert "acme" in site.call("GET /api/instances", (), "operator", "acme").text


@pytest.mark.parametrize("repair", ["cancel", "retry", "pause", "resume", "skip", "move"])
def test_a_bulk_repair_passes_over_another_owners_ids(site, repair):
    acme = site.acme
    id = acme.failed() if repair in ("retry", "skip") else acme.waiting()
    if repair == "resume":
        acme.wf.instances.pause(id)
    before = acme.wf.instances.get(id)
    # So that the filter's names mean something to the stranger too.
    publish(acme.app.for_owner("globex"), before.definition, acme.wf.instances.graph(id))
    body = {"ids": [id], "filter": {"definition": before.definition, "node": before.node}}
    line = f"POST /api/bulk/{repair}"
    assert site.call(line, [body], "operator", "globex").json()["matched"] == 0
    named = body | {"filter": body["filter"] | {"owner": "acme"}}
    assert code(site.call(line, [named], "operator", "globex")) == (404, "owner_mismatch")
    assert acme.wf.instances.get(id) == before
    assert site.call(line, [body], "operator", "acme").json()["matched"] == 1
    acme.app.erase(owner="globex")


def test_a_namesake_under_another_owner_marks_nothing_read(site):
    site.acme.message()
    body = {"ids": [site.acme.wf.notifications.inbox(user="ada", unread=True)[0].id]}
    read = "POST /api/notifications/read"
    assert site.call(read, [body], "approver", "globex").json() == {"marked": 0}
    assert site.call(f"{read}-all", (), "approver", "globex").json() == {"marked": 0}
    assert site.call(read, [body], "approver", "acme").json() == {"marked": 1}


def test_another_owners_subject_is_neither_exported_nor_erased(site):
    wf, (kind, id) = site.acme.wf, site.acme.subject()
    wf.start(publish(wf, "about-orders", WAITING, kind), (kind, id))
    query, body = {"subject_type": kind, "subject_id": id}, {"subject": [kind, id]}
    assert site.call("GET /api/export", (), "operator", "globex", query).text == ""
    assert site.call("POST /api/erase", [body], "operator", "globex").json()["rows"] == {}
    named = site.call("POST /api/erase", [body | {"owner": "acme"}], "operator", "globex")
    assert code(named) == (404, "owner_mismatch")
    assert id in site.call("GET /api/export", (), "operator", "acme", query).text
    rows = site.call("POST /api/erase", [body], "operator", "acme").json()["rows"]
    assert (rows["instances"], rows["records"]) == (1, 1)
