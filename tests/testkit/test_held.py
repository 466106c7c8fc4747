from contextlib import closing

import pytest

from stepwell import StepwellError, User, Workflows
from stepwell.testing import Harness
from tests.support.graphs import graph, node, publish
from tests.testkit.support import MONDAY
from tests.webhooks_out.receiver import Receiver

EVERYONE = [{"kind": "user", "id": "ada"}, {"kind": "user", "id": "bob"}]
TELLING = graph(
    [
        node("tell", "notify", {"notification": "late", "recipients": EVERYONE, "data": {"n": 1}}),
        node("post", "webhook", {"endpoint": "crm", "event": "order.late", "payload": {"n": 1}}),
    ],
    ["start tell", "tell post", "post queued done"],
)


@pytest.fixture
def receiver():
    with closing(Receiver("127.0.0.1")) as receiver:
        yield receiver


@pytest.fixture
def wf(receiver, sqlite_url):
    wf = Workflows(database_url=sqlite_url, allowed_networks=["127.0.0.1/32"])
    wf.texts = []
    wf.users(lambda user, owner: User(user, "ada@example.com" if user == "ada" else None))
    wf.notification("late", title="Late", body="Hello, {{ recipient.name }}")
    wf.chat_channel(f"json://127.0.0.1:{receiver.port}/chat")
    wf.channel("sms")(wf.texts.append)
    wf.endpoints.create("crm", receiver.url)
    publish(wf, "tell", TELLING)
    yield wf
    wf.close()


def test_nothing_leaves_and_the_test_sees_what_would_have(wf, receiver):
    wf.email_channel(f"mailto://127.0.0.1:{receiver.port}?from=shop@example.com")
    with Harness(wf, MONDAY, deliver=False) as harness:
        run = wf.start("tell")
        (mail,), (hook,) = harness.sent_messages("email"), harness.sent_webhooks()
        assert len(harness.sent_messages()) == 5
        with pytest.raises(StepwellError, match='no channel "mail"'):
            harness.sent_messages("mail")

    assert (receiver.connections, wf.texts) == (0, [])
    assert (mail.address, mail.title, mail.body) == ("ada@example.com", "Late", "Hello, ada")
    assert (mail.user, mail.data, mail.instance_id, mail.at) == ("ada", {"n": 1}, run.id, MONDAY)
    assert (hook.endpoint, hook.event, hook.payload) == ("crm", "order.late", {"n": 1})
    assert (hook.url, hook.instance_id) == (receiver.url, run.id)
    assert [each.status for each in wf.endpoints.deliveries()] == ["delivered"]
    (failed,) = wf.notifications.deliveries(status="failed")
    assert (failed.channel, failed.recipient) == ("email", "bob")


def test_a_later_harness_really_sends(wf, receiver):
    with Harness(wf, deliver=False):
        pass
    with Harness(wf) as harness:
        harness.assert_completed(wf.start("tell"))
        with pytest.raises(StepwellError, match="really sends"):
            harness.sent_webhooks()
    assert sorted(request.path for request in receiver.requests) == ["/chat", "/chat", "/hook"]
    assert len(wf.texts) == 2
