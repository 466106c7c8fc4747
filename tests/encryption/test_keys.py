"""What a backup shows, and what becomes of work as keys change, differ or are missing."""

import stat
from base64 import b64encode
from datetime import timedelta

import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.cli import main
from stepwell.testing import Harness
from tests.support.graphs import chain, graph, node, publish
from tests.web.api.support import Client
from tests.webhooks_out.receiver import answer

from .office import PATH, dump, readable

FIRST, SECOND = "1" * 32, "2" * 32


def refusal(call, *arguments, **keywords):
    with pytest.raises(StepwellError) as caught:
        call(*arguments, **keywords)
    return caught.value


def assert_all_work(office, secrets, receiver):
    assert office.deliver(secrets["address"], secrets["hook"]) == 202
    assert office.deliver(secrets["address"], secrets["old_hook"]) == 202
    assert office.wf.hooks.get("hooked").id == secrets["address"]
    assert office.open(secrets["link"]) == 200
    assert office.link("ada").endswith(secrets["link"])
    office.wf.start("tell")
    sent = receiver.requests[-1]
    assert sent.path == PATH
    assert sent.is_signed_by(secrets["endpoint"])
    assert sent.is_signed_by(secrets["old_endpoint"])


def test_a_backup_shows_no_secret_address_or_link(process, database_url, receiver):
    office = process(database_url, FIRST)
    secrets = office.fill(receiver.origin)
    receiver.otherwise = answer(200, f"Took POST {PATH}".encode())
    assert_all_work(office, secrets, receiver)
    (mail,) = office.mail
    assert mail.body == b64encode(mail.title.encode()).decode()
    token = office.wf.tokens.create("ada", "viewer").secret
    assert readable(office.wf, secrets | {"body": mail.body, "key": FIRST, "token": token}) == []
    assert "could not send http://testserver/approve/[redacted]" in dump(office.wf)
    assert office.findings(deep=True) == {}


def test_a_kept_answer_that_holds_a_secret_is_encrypted_and_can_be_repeated(process, sqlite_url):
    wf = process(sqlite_url, FIRST).wf
    api, body = Client(wf, wf.asgi()), {"name": "erp", "url": "https://erp.invalid/"}
    made = api.ok("POST /endpoints", body, key="once")
    assert made["secret"] not in dump(wf)
    assert api.ok("POST /endpoints", body, key="once") == made


def test_what_is_stored_for_a_hook_is_no_address(process, sqlite_url, receiver):
    office = process(sqlite_url, FIRST)
    secrets = office.fill(receiver.origin)
    with office.wf.runtime.transaction() as tx:
        stored = tx.connection.exec_driver_sql("SELECT id FROM stepwell_hooks").scalar()
    assert {office.deliver(each, secrets["hook"]) for each in (stored, stored[:40])} == {404}


def test_an_export_is_readable_but_for_its_secrets(process, sqlite_url, receiver):
    office = process(sqlite_url, FIRST)
    office.publish()
    acme = office.wf.for_owner("acme")
    made = [acme.endpoints.create("erp", receiver.url).secret, acme.hooks.get("hooked").id]
    acme.start("ask")
    rows = {each["table"]: each["row"] for each in acme.export_data(owner="acme")}
    assert rows["endpoints"]["url"] == receiver.url
    assert rows["notifications"]["title"] == "http://testserver/approve/[redacted]"
    assert [each for each in (*made, "enc1:") if each in repr(rows)] == []


def test_an_erasure_reaches_into_an_encrypted_notification(process, sqlite_url):
    wf, address = process(sqlite_url, FIRST).wf, "eve@example.com"
    wf.subject("person", fields={"mail": "string"})
    wf.subjects.put("person", "7", {"mail": address})
    wf.notification("remind", title="About {{ mail }}", body="{{ link }}")
    ada, heard = [{"kind": "user", "id": "ada"}], {"mail": {"ref": "trigger.payload.mail"}}
    remind = {"type": "notify", "notification": "remind", "recipients": ada, "data": heard}
    later = [{"after": "PT1H", "actions": [remind]}]
    ask = node("ask", "approval", {"approvers": ada}, escalations=later)
    edges = ["start ask", *(f"ask {each} done" for each in ("approved", "rejected", "expired"))]
    publish(
        wf, "hear", graph([ask], edges, trigger={"trigger": "event", "event": "told"}), "person"
    )
    wf.subjects.put("person", "8", {})  # whose instance gets a copy, and stays
    wf.step("t.tell")(lambda ctx: {"id": wf.emit("told", ctx.config, subject=("person", "8")).id})
    publish(wf, "tell", chain(node("tell", "t.tell", {"mail": {"ref": "subject.mail"}})), "person")
    with Harness(wf) as harness:
        wf.start("tell", subject=("person", "7"))
        harness.travel(timedelta(hours=2))
        before = wf.notifications.inbox(user="ada")[0]
        assert before.title == f"About {address}"
        wf.erase(subject=("person", "7"))
    after = wf.notifications.inbox(user="ada")[0]
    assert (address in repr(after), after.body) == (False, before.body)
    assert before.body not in dump(wf)


def test_after_a_rotation_all_works_without_the_old_key(process, database_url, receiver):
    secrets = process(database_url, FIRST).fill(receiver.origin)
    early = process(database_url, FIRST, old_secret_keys=[SECOND])
    late = process(database_url, SECOND, old_secret_keys=[FIRST])
    late.wf.endpoints.create("crm", receiver.url)
    assert early.wf.endpoints.get("crm").url == receiver.url
    assert_all_work(late, secrets, receiver)
    assert late.findings() == {"old_secret_key_in_use": "warning"}

    before = dump(late.wf).count("enc1:")
    assert late.wf.encrypt_secrets().encrypted == 4  # the links' key, endpoint, hook, notification
    assert late.wf.encrypt_secrets().encrypted == 0
    early.wf.sweep()  # which must not put them back under its own key
    assert dump(late.wf).count("enc1:") == before
    office = process(database_url, SECOND)
    assert office.findings(deep=True) == {}
    assert_all_work(office, secrets, receiver)
    assert readable(office.wf, secrets) == []


def test_a_locked_row_is_left_for_the_next_run(process, postgres_url, receiver):
    process(postgres_url, FIRST).fill(receiver.origin)
    wf = process(postgres_url, SECOND, old_secret_keys=[FIRST]).wf
    engine = create_engine(wf.database_url)
    with Session(engine) as session:
        wf.endpoints.update("erp", enabled=False, session=session)
        done = wf.encrypt_secrets()
    engine.dispose()
    assert (done.encrypted, done.locked) == (3, 1)
    done = wf.encrypt_secrets()
    assert (done.encrypted, done.locked) == (1, 0)


@pytest.mark.parametrize("key", [None, SECOND], ids=["missing", "wrong"])
def test_without_the_right_key_calls_say_so_and_work_waits(process, database_url, receiver, key):
    right, lacking = process(database_url, FIRST), process(database_url, key)
    secrets, wf = right.fill(receiver.origin), lacking.wf
    for error in (
        refusal(wf.endpoints.get, "erp"),
        refusal(wf.endpoints.update, "erp", enabled=False),
        refusal(wf.endpoints.create, "crm", receiver.url),
        refusal(wf.hooks.get, "hooked"),
        refusal(wf.hooks.get, "hooked", "acme"),
        refusal(wf.notifications.inbox, user="ada"),
    ):
        assert (error.code, "STEPWELL_SECRET_KEY" in error.message) == ("secret_key_missing", True)
    assert lacking.deliver(secrets["address"], secrets["hook"]) == 503
    assert lacking.open(secrets["link"]) == 503
    assert lacking.findings()["secret_key_missing"] == "error"

    with Harness(wf) as harness:
        asking = wf.start("ask").id
        wf.start("tell")
        for _ in range(10):  # longer than a delivery's attempts would last
            harness.jump(timedelta(hours=9))
            harness.drain()
        assert "STEPWELL_SECRET_KEY" in wf.instances.get(asking).stalled
        assert wf.instances.get(asking).summary.startswith("Cannot run ask yet: ")
        assert "STEPWELL_SECRET_KEY" in wf.instances.get(asking).summary
        later = harness.now + timedelta(hours=2)
    assert list(receiver.requests) == []
    with Harness(right.wf, now=later) as harness:
        harness.drain()
        run = right.wf.instances.get(asking)
        assert (run.status, run.steps[-1].attempt) == ("waiting", 1)
        (delivery,) = right.wf.endpoints.deliveries()
        assert (delivery.status, len(delivery.attempts)) == ("delivered", 1)


def test_a_new_secret_asks_for_a_key_and_all_else_runs_without_one(process, sqlite_url, receiver):
    office = process(sqlite_url)
    office.publish()
    wf = office.wf
    for error in (
        refusal(wf.endpoints.create, "erp", receiver.url),
        refusal(wf.hooks.get, "hooked"),
        refusal(wf.encrypt_secrets),
    ):
        assert (error.code, "STEPWELL_SECRET_KEY" in error.message) == ("secret_key_needed", True)
    assert "STEPWELL_SECRET_KEY" in wf.instances.get(wf.start("ask").id).stalled
    assert office.findings() == {"no_secret_key": "warning"}
    assert wf.tokens.create("ada", "viewer").secret
    assert not wf.settings.home.exists()


def test_an_altered_value_is_refused(process, sqlite_url, receiver):
    wf = process(sqlite_url, FIRST).wf
    wf.endpoints.create("erp", receiver.url)
    with wf.runtime.transaction() as tx:
        change = (
            "UPDATE stepwell_endpoints SET url = substr(url, 1, 14) || 'AAAA' || substr(url, 15)"
        )
        tx.connection.exec_driver_sql(change)
    assert refusal(wf.endpoints.get, "erp").code == "secret_damaged"


def test_a_lost_key_can_be_given_up(process, database_url, receiver):
    secrets = process(database_url, FIRST).fill(receiver.origin)
    office = process(database_url, SECOND)
    wf = office.wf
    assert refusal(wf.encrypt_secrets).code == "secret_key_missing"
    assert wf.encrypt_secrets(discard_unreadable=True).discarded == 4
    assert office.findings(deep=True) == {}
    assert office.open(secrets["link"]) == 403
    assert wf.hooks.get("hooked").id != secrets["address"]
    endpoint = wf.endpoints.get("erp")
    assert (endpoint.enabled, endpoint.disabled_reason) == (False, "key_lost")
    wf.endpoints.update("erp", url=receiver.url, enabled=True)
    secret = wf.endpoints.rotate("erp").secret
    wf.start("tell")
    assert receiver.requests[-1].is_signed_by(secret)
    assert len(wf.approvals.pending(user="ada")) == 1


def test_the_commands_withdraw_links_and_encrypt(process, sqlite_url, receiver, monkeypatch, capfd):
    office = process(sqlite_url, FIRST, old_secret_keys=[SECOND])
    secrets = office.fill(receiver.origin)
    monkeypatch.setenv("STEPWELL_DATABASE_URL", sqlite_url)
    assert main(["withdraw-links", "--user", "ops", "--reason", "a mailbox leaked"]) == 0
    assert office.open(secrets["link"]) == 403
    entry = office.wf.audit.list()[0]
    assert (entry.action, entry.user) == ("links.withdrawn", "ops")
    (approval,) = office.wf.approvals.pending(user="ada")
    office.wf.approvals.decide(approval.id, user="ada", decision="approve")

    monkeypatch.setenv("STEPWELL_SECRET_KEY", SECOND)
    assert main(["encrypt-secrets"]) == 1
    assert "STEPWELL_OLD_SECRET_KEYS" in capfd.readouterr().err
    monkeypatch.setenv("STEPWELL_OLD_SECRET_KEYS", f'["{FIRST}"]')
    assert main(["encrypt-secrets"]) == 0
    assert "Rows encrypted: 5." in capfd.readouterr().out
    assert office.approve(office.link("bo")) == 200


def test_the_default_database_makes_its_own_key_beside_it(process, receiver):
    office = process(None)
    secrets, file = office.fill(receiver.origin), office.wf.settings.home / "secret_key"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert readable(office.wf, secrets | {"key": file.read_text().strip()}) == []
    assert_all_work(process(None), secrets, receiver)

    keyed = process(None, FIRST)
    assert_all_work(keyed, secrets, receiver)
    keyed.wf.encrypt_secrets()
    file.unlink()
    assert_all_work(keyed, secrets, receiver)
    assert (
        refusal(process(None).wf.endpoints.create, "crm", receiver.url).code == "secret_key_missing"
    )
    assert not file.exists()


@pytest.mark.parametrize("embedded", [False, True])
def test_the_harness_makes_its_own_key_and_writes_no_file(process, sqlite_url, receiver, embedded):
    office = process(None if embedded else sqlite_url)
    with Harness(office.wf, database_url=sqlite_url if embedded else None):
        secrets = office.fill(receiver.origin)
        assert_all_work(office, secrets, receiver)
        assert readable(office.wf, secrets) == []
    assert not office.wf.settings.home.exists()
