"""Tokens, sessions, the host's own users, and the guards around them."""

import asyncio
import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

from stepwell import Identity, StepwellError, Workflows
from stepwell.web import problems
from stepwell.web.access import static_files
from stepwell.web.callers import Author, Role
from stepwell.workflows.operations.tokens import queries as tokens
from tests.upkeep.support import rows_with

SCRIPT = {"X-Stepwell": "1"}
PUBLIC = "https://shop.example/flows"


@pytest.fixture
def wf(request):
    wanted = "database_url" if "database_url" in request.fixturenames else "sqlite_url"
    settings = {"allowed_hosts": ["*.corp.example"], "flower_url": "https://flower.example"}
    url = request.getfixturevalue(wanted)
    with closing(Workflows(database_url=url, public_url=PUBLIC, **settings)) as wf:
        yield wf


@pytest.fixture
def web(wf):
    """Mounted under a prefix, with routes of the tests' own."""
    app, outer = wf.asgi(), FastAPI()

    @app.post("/api/echo")
    def echo(caller: Author, body: dict[str, list] | None = None):
        return caller.user

    @app.get("/api/raise/{code}")
    def refuse(code: str):
        if code == "bug":
            raise KeyError("postgresql://db.internal")
        raise StepwellError(code, "at postgresql://db.internal", {"at": "db.internal"})

    outer.mount("/flows", app)
    return TestClient(outer, base_url="http://localhost/flows")


def bearer(wf, role="operator", owner=None):
    return {"Authorization": f"Bearer {wf.tokens.create('ada', role, owner).secret}"}


def sign_in(web, secret, **options):
    return web.post("/sign-in", json={"token": secret.rpartition("=")[2]}, **options)


def refusal(answer):
    assert answer.headers["content-type"] == "application/problem+json", answer.text
    return answer.status_code, answer.json()["code"]


def test_revoking_a_token_ends_its_sessions_and_is_audited(database_url, wf, web):
    token = wf.tokens.create(7, "author", "acme", by="ops")
    cookie = sign_in(web, token.secret).headers["set-cookie"]
    me = {"user": "7", "owner": "acme", "role": "author", "flower_url": None}
    assert web.get("/api/me").json() == me | {"name": None, "session": True, "logout_url": None}
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie) == (True, True)
    assert [each.path for each in web.cookies.jar] == ["/flows"]
    assert rows_with(wf, token.secret[4:], web.cookies["stepwell_session"][4:]) == {}
    assert token.secret not in repr(token)
    assert [each.id for each in wf.tokens.list()] == [token.id]
    assert wf.for_owner("globex").tokens.list() == []
    with pytest.raises(StepwellError, match="unknown_token"):
        wf.for_owner("globex").tokens.revoke(token.id)

    wf.tokens.revoke(token.id, by="ops")

    assert refusal(web.get("/api/me")) == (401, "not_signed_in")
    old = {"Authorization": f"Bearer {token.secret}"}
    assert refusal(web.get("/api/me", headers=old)) == (401, "invalid_token")
    told = {(each.action, each.user, each.details["token"]) for each in wf.audit.list(owner="acme")}
    assert told == {("token.created", "ops", token.id), ("token.revoked", "ops", token.id)}


def test_a_session_opened_during_a_revocation_is_void(wf, web, monkeypatch):
    token, add = wf.tokens.create("ada", "viewer"), tokens.add
    monkeypatch.setattr(
        tokens, "add", lambda tx, **values: tokens.drop(tx, token.id) and add(tx, **values)
    )
    assert sign_in(web, token.secret).status_code == 204
    assert web.get("/api/me").status_code == 401


def test_a_link_works_once_and_its_session_can_be_revoked(database_url, wf, web):
    link = wf.tokens.link("ada", "operator")
    as_token = {"Authorization": f"Bearer {link.rpartition('=')[2]}"}
    assert web.get("/api/me", headers=as_token).status_code == 401
    assert [sign_in(web, link).status_code for _ in range(2)] == [204, 401]
    assert web.get("/api/me").json()["flower_url"] == "https://flower.example"
    assert sign_in(web, web.cookies["stepwell_session"]).status_code == 401  # no renewal
    (session,) = wf.tokens.list()
    wf.tokens.revoke(session.id)
    assert web.get("/api/me").status_code == 401


@pytest.mark.parametrize(("hours", "ends"), [(1, 1), (100, 12)])
def test_a_session_ends_with_its_token_or_after_its_hours(wf, web, hours, ends):
    now = datetime.now(UTC)
    wf.runtime.clock.set(now)
    token = wf.tokens.create("ada", "viewer", expires_in=timedelta(hours=hours))
    link = wf.tokens.link("ada", "viewer")
    sign_in(web, token.secret)
    wf.runtime.clock.set(now + timedelta(hours=ends, seconds=-1))
    assert (web.get("/api/me").status_code, sign_in(web, link).status_code) == (200, 401)
    wf.runtime.clock.set(now + timedelta(hours=ends))
    assert web.get("/api/me").status_code == 401
    assert sign_in(web, token.secret).status_code == (401 if hours == ends else 204)


def test_signing_out_ends_the_session_on_the_server(wf, web):
    sign_in(web, wf.tokens.create("ada", "viewer").secret)
    kept = {"Cookie": f"stepwell_session={web.cookies['stepwell_session']}"}
    assert refusal(web.post("/sign-out")) == (403, "cross_site_request")
    assert web.get("/api/me", headers=kept).status_code == 200
    assert web.post("/sign-out", headers=SCRIPT).status_code == 204
    assert (web.get("/api/me", headers=kept).status_code, len(web.cookies)) == (401, 0)


def test_the_cookie_is_secure_behind_a_tls_proxy(wf, web):
    secret = wf.tokens.create("ada", "viewer").secret
    assert "Secure" in sign_in(web, secret, headers={"Host": "shop.example"}).headers["set-cookie"]
    assert "Secure" not in sign_in(web, secret).headers["set-cookie"]


def test_bad_arguments_make_no_token(wf):
    assert sorted(Role, reverse=True) == ["operator", "author", "approver", "viewer"]
    for given, words in [
        ({"role": "admin"}, "role must be one of viewer, approver, author, operator"),
        ({"user": None}, "user must be text"),
        ({"owner": ""}, "owner must have 1 to"),
        ({"expires_in": timedelta()}, "expires_in must be"),
        ({"expires_in": timedelta.max}, "expires_in must be"),
    ]:
        with pytest.raises(StepwellError, match=words):
            wf.tokens.create(**{"user": "ada", "role": "viewer"} | given)
    assert wf.tokens.list() == []
    assert wf.for_owner("acme").tokens.create("ada", "viewer").owner == "acme"


@pytest.mark.parametrize("by", ["session", "sync hook", "async hook"])
def test_another_site_cannot_use_a_browsers_cookie(wf, web, by):
    def user(request):
        return Identity("ada", owner="acme", role="author") if "login" in request.cookies else None

    async def awaited(request):
        return user(request)

    if by != "session":
        wf.authenticate(user if by == "sync hook" else awaited)
    assert refusal(web.post("/api/echo", headers=SCRIPT)) == (401, "not_signed_in")
    if by == "session":
        sign_in(web, wf.tokens.create("ada", "author").secret)
    web.cookies.set("login", "1")

    for headers in (
        {},
        {"Authorization": "Basic YTpi"},
        SCRIPT | {"Sec-Fetch-Site": "cross-site"},
        SCRIPT | {"Sec-Fetch-Site": "same-site"},
        SCRIPT | {"Origin": "http://localhost:3000"},
        SCRIPT | {"Origin": "https://shop.exam"},
        SCRIPT | {"Origin": "null"},
    ):
        assert refusal(web.post("/api/echo", headers=headers)) == (403, "cross_site_request")
    # Where the host's CORS rules let a page add this header, the cookie still does the signing in.
    junk = {"Authorization": "Bearer junk", "Sec-Fetch-Site": "cross-site"}
    assert web.post("/api/echo", headers=junk).status_code == (401 if by == "session" else 403)
    for headers in (
        {"Sec-Fetch-Site": "same-origin"},
        {"Origin": "http://localhost"},
        {"Origin": "https://shop.example"},
    ):
        assert web.post("/api/echo", headers=SCRIPT | headers).json() == "ada"


def test_another_site_cannot_sign_a_browser_in(wf, web):
    answer = sign_in(web, wf.tokens.link("eve", "viewer"), headers={"Sec-Fetch-Site": "cross-site"})
    assert (refusal(answer), len(web.cookies)) == ((403, "cross_site_request"), 0)


def test_a_faulty_hook_lets_nobody_in(wf, web, caplog):
    def forbid(request):
        raise HTTPException(403, "staff only")

    for hook, status in [
        (lambda request: True, 500),
        (lambda request: Identity("ada", owner=None, role="admin"), 500),
        (forbid, 403),
    ]:
        wf.authenticate(hook)
        assert refusal(web.get("/api/me"))[0] == status
    assert "must give an Identity or None, not bool" in caplog.text


def test_a_foreign_host_reaches_only_probes_hooks_and_links(wf, web):
    token = bearer(wf)
    for host in ("localhost:81", "[::1]:81", "127.0.0.1", "Shop.Example.", "a.corp.example:8"):
        assert web.get("/api/me", headers=token | {"Host": host}).status_code == 200, host
    for host in ("other.example", "localhost.other.example", "xcorp.example", "a@localhost", ""):
        for path in ("/", "/api/me", "/api/openapi.json", "/metrics"):
            assert refusal(web.get(path, headers=token | {"Host": host})) == (400, "invalid_host")
    web.headers["Host"] = "other.example"
    assert [web.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert web.post("/hooks/x").json()["error"]["code"] == "unknown_hook"
    assert "This link does not work" in web.get("/approve/x").text


def test_bodies_are_limited_in_size_and_nesting(wf, web):
    def post(content, **headers):
        return web.post("/api/echo", content=content, headers=token | headers)

    token = bearer(wf) | {"Content-Type": "application/json"}
    huge = b" " * (wf.settings.max_request_bytes + 1)
    assert refusal(post(huge)) == refusal(post(iter([huge]))) == (413, "payload_too_large")
    assert post(huge, Authorization="").status_code == 401
    assert refusal(sign_in(web, "x" * 2000)) == (413, "payload_too_large")
    assert post('{"a":' + "[" * 63 + "]" * 63 + "}").status_code == 200
    assert post(json.dumps({"a": ["\\", '"' + "[" * 99, "", "{" * 99]})).status_code == 200
    for deep in ('{"a":' + "[" * 64 + "]" * 64 + "}", '["\\\\",' + "[" * 1_000_000):
        assert post(deep).json()["detail"] == "the body is nested more than 64 deep"
    for bad in ("{}".encode("utf-16"), b"{", b'{"\\ud800": 1}', b'{"a": "hush"}'):
        answer = post(bad)
        assert (refusal(answer), "hush" in answer.text) == ((422, "invalid_request"), False)


def test_a_fault_of_the_server_is_logged_and_not_told(wf, web, caplog):
    web.headers.update(bearer(wf))
    for code, status in [("bug", 500), ("invalid_setting", 500), ("database_unavailable", 503)]:
        caplog.clear()
        answer = web.get(f"/api/raise/{code}")
        assert (refusal(answer)[0], answer.headers["cache-control"]) == (status, "no-store")
        assert ("db.internal" in answer.text, "db.internal" in caplog.text) == (False, True)
    assert web.get("/api/raise/draft_conflict").json()["details"] == {"at": "db.internal"}
    assert refusal(web.get("/api/absent")) == (404, "not_found")
    assert refusal(web.delete("/api/me")) == (405, "method_not_allowed")


def test_every_listed_refusal_has_a_chosen_status():
    page = (Path(__file__).parents[2] / "docs/errors.md").read_text().partition("## Over HTTP")[0]
    listed = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]+)", page, re.MULTILINE))))
    of_content = {"missing_triggering_user", "subject_type_mismatch", "unknown_field"}
    of_content |= {"unknown_step_type", "unknown_subject_type"}
    left = {code for code in listed - problems.STATUS.keys() if not code.startswith("invalid_")}
    assert left == of_content


def test_probes_and_metrics(wf, web, tmp_path):
    assert web.get("/metrics").status_code == 401
    assert refusal(web.get("/metrics", headers=bearer(wf, owner="acme"))) == (403, "app_wide_only")
    assert "stepwell_up 1" in web.get("/metrics", headers=bearer(wf, "viewer")).text
    for name, code in [("empty.db", "not_migrated"), ("absent/x.db", "database_unavailable")]:
        with closing(Workflows(database_url=f"sqlite:///{tmp_path / name}")) as other:
            client = TestClient(other.asgi())
            answer = client.get("/readyz")
            assert (refusal(answer), name in answer.text) == ((503, code), False)
            assert client.get("/healthz").status_code == 200


def test_the_page_and_its_files(wf, web, tmp_path, monkeypatch):
    monkeypatch.setattr(static_files, "FOLDER", tmp_path)
    (tmp_path / "assets").mkdir()
    (tmp_path / "index.html").write_text("<p>page")
    (tmp_path / "assets/a.js").write_text(code := "let a;" * 100)

    page = web.get("http://localhost/flows")
    assert (page.text, page.url.path) == ("<p>page", "/flows/")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    packed, plain = (
        web.get("/assets/a.js", headers={"Accept-Encoding": each}) for each in ("gzip", "gzip;q=0")
    )
    assert [each.headers.get("content-encoding") for each in (packed, plain)] == ["gzip", None]
    assert packed.text == plain.text == code
    known = {"If-None-Match": packed.headers["etag"]}
    assert web.get("/assets/a.js", headers=known).status_code == 304
    assert web.get("/", headers=known).status_code == 200
    for name in ("..%2Findex.html", "%2E%2E", "a%00.js", "b.js"):
        assert web.get(f"/assets/{name}").status_code == 404

    bare = httpx.AsyncClient(transport=httpx.ASGITransport(wf.asgi(), root_path="/a/b"))
    assert asyncio.run(bare.get("http://localhost/a/b")).headers["location"] == "./b/"


def test_the_hosts_user_has_a_name_a_login_and_a_logout(sqlite_url):
    pages = {"login_url": "/login?next=/flows/", "logout_url": "https://shop.example/logout"}
    with closing(Workflows(database_url=sqlite_url, **pages)) as wf:
        web = TestClient(wf.asgi(), base_url="http://localhost")
        assert web.get("/sign-in").json() == {"login_url": pages["login_url"]}
        wf.users(lambda id, owner: {"name": {7: "Cy Young"}[int(id)]})
        for user, given, shown in ((7, "Cy", "Cy"), (7, None, "Cy Young"), ("ops", None, None)):
            who = Identity(user, owner="acme", role="viewer", name=given)
            wf.authenticate(lambda request, who=who: who)
            me = web.get("/api/me").json()
            assert (me["name"], me["session"]) == (shown, False)
            assert me["logout_url"] == pages["logout_url"]


@pytest.mark.parametrize("url", ["javascript:alert(1)", "//a.example", "/\\a.example", "login"])
def test_a_login_url_is_http_or_a_path(url):
    with pytest.raises(StepwellError, match=r"(?i)login_url"):
        Workflows(login_url=url)
