"""`tokens`, and the commands that serve the console."""

import json
import re
import signal
import socket
import sys
from pathlib import Path

import httpx
import pytest
import uvicorn

from stepwell.cli import web_server
from tests.cli.support import is_alive, until


def test_tokens_are_made_listed_and_revoked(wf, cli):
    made = cli("tokens", "create", "ada", "--role", "author", "--owner", "acme", "--days", 2)
    assert re.fullmatch(r"swt_\w{48}\n", made.out)
    (token,) = cli("tokens", "list", "--json").json
    assert (token["role"], token["owner"], bool(token["expires_at"])) == ("author", "acme", True)
    assert cli("tokens", "list").lines[1].startswith(f"{token['id']} token ada author acme ")
    assert cli("tokens", "revoke", token["id"], "--user", "ops").status == 0
    assert (wf.tokens.list(), wf.audit.list(action="token.revoked")[0].user) == ([], "ops")
    assert "unknown_token" in cli("tokens", "revoke", token["id"]).err
    assert "role must be one of" in cli("tokens", "create", "ada", "--role", "boss").err
    link = ("tokens", "link", "ada", "--role", "viewer")
    assert "STEPWELL_PUBLIC_URL" in cli(*link).err
    assert cli(*link, "--url", "http://a.example/").out.startswith("http://a.example/#/sign-in?")


def test_serve_keeps_its_link_out_of_what_may_be_a_production_log(wf, cli, monkeypatch):
    def links(*options):
        result = cli("serve", "--port=0", "--user=ada", *options)
        assert result.status == 0, result.err
        return "#/sign-in?token=" in result.out

    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    assert (links(), links("--no-link")) == (True, False)
    assert [(each.user, each.role) for each in wf.tokens.list()] == [("ada", "operator")]
    with monkeypatch.context() as patch:
        patch.setattr(web_server, "is_local", lambda listener: False)
        assert not links()
    with monkeypatch.context() as patch:
        public = wf.settings.model_copy(update={"public_url": "https://a.example"})
        patch.setattr(wf, "settings", public)
        assert not links()
    wf.tokens.create("ci", "viewer")
    assert (links(), links("--link")) == (False, True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert links()


def test_the_console_takes_a_free_port_unless_one_is_named(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(web_server, "_LOCAL_PORT", port)
        with web_server.listen_locally(None) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(Exception, match="cannot_listen"):
            web_server.listen_locally(port)


def test_the_served_demo_has_something_on_every_page(background, tmp_path):
    demo = background("demo", "--serve", "--port=0", "--json").expect("}\n")
    told = json.loads(demo.output[demo.output.index("{") :])
    with httpx.Client(base_url=told["url"], trust_env=False, timeout=60) as web:
        web.post("/sign-in", json={"token": told["link"].rpartition("=")[2]}).raise_for_status()
        assert web.get("/api/me").json()["user"] == "ada"
        assert all(web.get("/api/inbox/counts").json().values())
        runs = web.get("/api/instances?limit=200").json()["items"]
        assert {each["status"] for each in runs} >= {"completed", "waiting", "failed", "cancelled"}
        assert len({each["definition"] for each in runs}) == 5
        assert any(each["parent_id"] for each in runs)
    family = demo.family()
    assert demo.stop(signal.SIGINT) == 0
    assert list(Path(tmp_path).glob("stepwell-demo-*")) == []
    until(lambda: not any(map(is_alive, family)))
