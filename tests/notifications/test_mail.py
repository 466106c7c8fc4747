import logging
import random
from datetime import timedelta

import pytest

from stepwell import StepwellError, User
from tests.notifications.support import PASSWORD, log, notify, on_sqlite, run


def errors(wf):
    return [each.error for each in reversed(wf.notifications.deliveries())]


def test_each_recipient_gets_a_mail_of_their_own(wf, harness, smtp):
    wf.email_channel(smtp.url + "&reply=help@example.com")
    run(wf, harness, notify("ada", "bob", data={"note": "Zwölf\n.\nlines"}))
    assert [recipients for recipients, _ in smtp.received] == [
        ["ada@example.com"],
        ["bob@example.com"],
    ]
    _, mail = smtp.received[0]
    assert [mail[name] for name in ("From", "To", "Reply-To", "Subject")] == [
        "flows@example.com",
        "ada@example.com",
        "help@example.com",
        "Hello Ada",
    ]
    assert mail.get_content().splitlines() == ["Zwölf", ".", "lines"]
    assert log(wf) == [("ada", "delivered", 1), ("bob", "delivered", 1)]


@on_sqlite
def test_a_name_stays_text_in_the_subject_headers_and_body(wf, harness, smtp, staff):
    pieces = ["<b>", "&amp;", "\r\nBcc: eve@example.com", "\n\n", "=?utf-8?q?a=0Ab?=", "é", "\\n"]
    pieces += ["*x*", ":smile:", '"', " "]
    choose = random.Random(5).choices
    names = [f"A{each}z" for each in pieces + ["".join(choose(pieces, k=6)) for _ in range(10)]]
    staff |= {str(n): User(name, f"u{n}@example.com") for n, name in enumerate(names)}
    wf.notification("name", title="{{ recipient.name }}", body="{{ recipient.name }}")
    wf.email_channel(smtp.url + "&format=html&emojis=yes")
    run(wf, harness, notify(*range(len(names)), name="name"))
    assert smtp.addresses == [f"u{n}@example.com" for n in range(len(names))]
    for name, (_, mail) in zip(names, smtp.received, strict=True):
        assert mail.keys() == smtp.received[0][1].keys()
        assert mail["Subject"] == " ".join(name.split())
        assert mail.get_content_type() == "text/plain"
        assert mail.get_content().splitlines() == name.splitlines()


@on_sqlite
def test_only_one_plain_address_is_mailed(wf, harness, smtp, staff):
    bad = [
        None,
        7,
        "ada",
        "a@example.com,b@example.com",
        "a@example.com b@example.com",
        "a@example.com\r\nBcc: b@example.com",
        "a@example.com\n",
        "a@example.com?cc=b@example.com",
        "Ada <a@example.com>",
        "b%example.org@example.com",
        "a" * 250 + "@example.com",
    ]
    addresses = [*bad, "pat.o'brien+flows@example.com"]
    staff |= {str(n): User(address=address) for n, address in enumerate(addresses)}
    wf.email_channel(smtp.url)
    run(wf, harness, notify(*range(len(addresses))))
    assert smtp.addresses == addresses[-1:]
    assert log(wf, status="failed") == [(str(n), "failed", 1) for n in range(len(bad))]


def test_a_refused_address_holds_up_nobody_and_can_be_mended(wf, harness, smtp, staff):
    smtp.replies = {"ada@example.com": "550 No such user", "bob@example.com": "451 Later"}
    wf.email_channel(smtp.url)
    run(wf, harness, notify("ada", "bob", "cy"))
    assert log(wf) == [("ada", "failed", 1), ("bob", "pending", 1), ("cy", "delivered", 1)]
    assert errors(wf)[0] == "the mail server refused the address: 550 No such user"

    smtp.replies.clear()
    staff["ada"] = User("Ada", "lovelace@example.com")
    wf.notifications.resend(wf.notifications.deliveries(status="failed")[0].id)
    harness.travel(timedelta(seconds=30))
    assert smtp.addresses == ["cy@example.com", "lovelace@example.com", "bob@example.com"]


@on_sqlite
def test_failures_are_readable_and_hold_no_password(wf, harness, smtp, caplog):
    caplog.set_level(1, "apprise")
    caplog.set_level(logging.DEBUG, "stepwell")
    smtp.data_reply = f"554 Not with {PASSWORD}"
    wf.email_channel(smtp.url)
    wf.email_channel(smtp.url.replace(PASSWORD, PASSWORD + "2"), name="stale")
    run(wf, harness, notify("ada"))
    assert errors(wf) == [
        "the mail server refused the message: 554 Not with [redacted]",
        "the mail server refused the login: 535",
    ]
    smtp.stop()
    harness.travel(timedelta(seconds=30))
    assert log(wf) == [("ada", "failed", 1), ("ada", "pending", 2)]
    assert errors(wf)[1].startswith("the connection to the mail server failed")
    assert "is given up" in caplog.text
    assert PASSWORD not in caplog.text


@on_sqlite
def test_an_unfit_url_is_refused_without_being_shown(wf, caplog):
    caplog.set_level(1, "apprise")
    server = f"mailto://flows:{PASSWORD}@127.0.0.1?from=flows@example.com"
    options = ["to=a@example.com", "cc=a@example.com", "bcc=a@example.com", "pgp=sign", "mode=x"]
    for url in [
        None,
        PASSWORD,
        f"json://127.0.0.1/{PASSWORD}",
        *(f"{server}&{o}" for o in options),
    ]:
        with pytest.raises(StepwellError, match="invalid_channel") as refusal:
            wf.email_channel(url)
        assert PASSWORD not in str(refusal.value) + caplog.text
