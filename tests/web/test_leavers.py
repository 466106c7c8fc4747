"""Someone who has left keeps no way in, and a service that the directory never knew keeps its."""

from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from stepwell import Identity, StepwellError, User, Workflows
from stepwell.cli import main
from tests.web.api.conftest import _web_app, app  # noqa: F401

# ruff: noqa: F811

LEAVINGS = {"inactive": User(active=False), "no member": User(member=False), "deleted": None}


@pytest.fixture
def staff():
    return {"ada": User("Ada")}


@pytest.fixture
def wf(database_url, staff):
    with closing(Workflows(database_url=database_url, public_url="http://localhost")) as wf:
        wf.users(lambda user, owner: staff.get(user))
        yield wf


@pytest.fixture
def browser(app):
    return lambda: TestClient(app, "http://localhost")


@pytest.fixture
def status(browser):
    def status(token, path="/api/instances"):
        return browser().get(path, headers={"Authorization": f"Bearer {token.secret}"}).status_code

    return status


def sign_in(browser, secret):
    return browser.post("/sign-in", json={"token": secret.rpartition("=")[2]}).status_code


@pytest.mark.parametrize("leaving", LEAVINGS)
def test_a_leavers_token_sessions_and_links_stop_working(wf, staff, browser, status, leaving):
    token = wf.tokens.create("ada", "operator", "acme")
    used, unused = (wf.tokens.link("ada", "operator", "acme") for _ in "12")
    sessions = [browser(), browser()]
    assert list(map(sign_in, sessions, (token.secret, used))) == [204, 204]

    def answers():
        return [status(token), *(each.get("/api/instances").status_code for each in sessions)]

    assert answers() == [200] * 3
    staff["ada"] = LEAVINGS[leaving]
    assert answers() == [401] * 3
    assert [sign_in(browser(), each) for each in (token.secret, unused)] == [401] * 2

    staff["ada"] = User("Ada")
    assert (answers(), sign_in(browser(), unused)) == ([200] * 3, 204)


def test_a_deleted_users_token_stops_even_if_it_was_never_used(wf, staff, status):
    token = wf.tokens.create("ada", "viewer")
    del staff["ada"]
    assert (status(token), status(token, "/metrics")) == (401, 401)


def test_membership_does_not_matter_to_an_app_wide_token(wf, staff, status):
    staff["ada"] = User(member=False)
    assert status(wf.tokens.create("ada", "viewer")) == 200


@pytest.mark.parametrize(
    "directory", [lambda user, owner: None, lambda user, owner: int(user)], ids=["none", "raises"]
)
def test_a_services_token_keeps_working(wf, browser, status, directory):
    wf.users(directory)
    token = wf.tokens.create("ci", "operator")
    assert (status(token, "/api/me"), sign_in(browser(), token.secret)) == (200, 204)


def test_a_failing_directory_lets_none_of_its_users_in(wf, status):
    token = wf.tokens.create("ada", "viewer")
    wf.users(lambda user, owner: 1 / 0)
    assert status(token) == 500


def test_a_token_that_was_made_without_the_directory_follows_it(wf, database_url, staff, status):
    with closing(Workflows(database_url=database_url)) as bare:
        dormant, service = (bare.tokens.create(user, "viewer") for user in ("ada", "ci"))
        assert status(service) == 200
        staff["bob"] = User()
        later = bare.tokens.create("bob", "viewer")
    assert status(later) == 200

    staff.clear()

    assert [status(each) for each in (dormant, later, service)] == [401, 401, 200]
    assert {each.user for each in wf.tokens.list() if each.in_directory} == {"ada", "bob"}


def test_the_applications_own_login_does_not_outlast_its_directory(wf, staff, browser):
    wf.authenticate(lambda request: Identity("ada", owner="acme", role="viewer"))
    assert browser().get("/api/instances").status_code == 200
    staff["ada"] = User(active=False)
    assert browser().get("/api/instances").status_code == 401


def test_the_doctor_names_earlier_tokens_of_unknown_users_until_each_is_settled(
    wf, database_url, staff, status, monkeypatch
):
    made = {user: wf.tokens.create(user, "operator") for user in ("ada", "cy", "ci")}
    with wf.runtime.transaction() as tx:  # as the upgrade leaves them
        tx.connection.exec_driver_sql("UPDATE stepwell_tokens SET in_directory = NULL")
    made["new"] = wf.tokens.create("new", "operator")

    def named():
        said = [each.message for each in wf.doctor().findings if each.code == "token_unconfirmed"]
        return {user for user, token in made.items() if token.id in str(said)}

    assert named() == {"cy", "ci"}
    assert status(made["ci"]) == 200
    wf.tokens.revoke(made["cy"].id)
    with pytest.raises(StepwellError, match="unknown_token"):
        wf.for_owner("acme").tokens.confirm(made["ci"].id)
    assert named() == {"ci"}
    monkeypatch.setenv("STEPWELL_DATABASE_URL", database_url)
    assert main(["tokens", "confirm", made["ci"].id, "--user", "ops"]) == 0
    assert (named(), wf.audit.list(action="token.confirmed")[0].user) == (set(), "ops")

    staff.clear()
    with pytest.raises(StepwellError, match="has known"):
        wf.tokens.confirm(made["ada"].id)
    assert [status(made[user]) for user in ("ada", "cy", "ci")] == [401, 401, 200]
