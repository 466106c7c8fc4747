import json
import logging
from types import SimpleNamespace

import pytest
import requests

from stepwell import StepwellError, User
from tests.notifications.support import PASSWORD, log, notify, on_sqlite, run

pytestmark = on_sqlite


def test_the_room_is_told_whom_each_post_is_for(wf, harness, room):
    wf.chat_channel(room.url)
    run(wf, harness, notify("ada", "bob", data={"note": "Lunch"}))
    assert [post["text"] for post in room.posts] == [
        "For Ada: Hello Ada\r\nLunch",
        "For Bob: Hello Bob\r\nLunch",
    ]


@pytest.mark.parametrize(
    "url",
    [
        "slack://TEAM/BOT/token",
        "slack://TEAM/BOT/token?blocks=yes",
        f"discord://{'1' * 24}/{'t' * 64}",
        f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
        "mmost://127.0.0.1/token",
        "json://127.0.0.1?format=html",
    ],
)
def test_a_name_mentions_nobody_and_hides_no_link(wf, harness, staff, monkeypatch, url):
    posts = []

    def request(session, method, url, data=None, **options):
        posts.append(json.dumps(json.loads(data), ensure_ascii=False))
        return SimpleNamespace(status_code=200, content=b"ok", text="ok", headers={})

    monkeypatch.setattr(requests.Session, "request", request)
    name = "Eve <!channel> @everyone <@123> <b> [pay](https://example.com)"
    staff["ada"] = User(name)
    wf.chat_channel(url)
    run(wf, harness, notify("ada", data={"note": name}))
    (post,) = posts
    assert "everyone" in post
    assert [each for each in ("<!", "@everyone", "@123", "<b>", "](") if each in post] == []
    assert log(wf) == [("ada", "delivered", 1)]


@pytest.mark.parametrize(("status", "fate"), [(503, "pending"), (429, "pending"), (404, "failed")])
def test_a_refusal_is_logged_without_the_token(wf, harness, room, caplog, status, fate):
    for name in ("apprise", "urllib3", "stepwell"):
        caplog.set_level(1, name)
    room.status = status
    wf.chat_channel(room.url)
    run(wf, harness, notify("ada"))
    (delivery,) = wf.notifications.deliveries(status=fate)
    assert delivery.error == f"the chat service answered with the status {status}"
    logging.getLogger("apprise").warning("the host's own")
    assert "the host's own" in caplog.text
    assert PASSWORD not in caplog.text


def test_an_unknown_service_is_refused_without_its_url(wf, caplog):
    with pytest.raises(StepwellError, match="invalid_channel") as refusal:
        wf.chat_channel(f"nonesuch://{PASSWORD}")
    assert PASSWORD not in str(refusal.value) + caplog.text
