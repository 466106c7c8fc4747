"""A name that only may be a secret's hides a value from view, and changes nothing stored."""

import pytest

from tests.support.graphs import chain, node, publish

from .support import with_inputs

PLAIN = """password Password2 new_password password_confirmation DB_PASSWD userpassword passphrase
    secret client_secret secret_id aws_secret_access_key apiKey x-api-key APIkey passWord
    private_key
    access_token idToken credentials Authorization proxy-authorization Cookie set-cookie"""
POSSIBLE = """token next_page_token x-next-page-token syncToken secret_santa password_hint
    prior_authorization authorization_code fortune_cookie cookie_sessionid api_key_label"""
NONE = """cookie_consent cookies_accepted tokens_used max_tokens token_type secretary secret_name
    password_policy authorization_id authorization_status key sort_key"""


@pytest.fixture
def fail_with(wf, harness):
    """Gives the stored failure and the event of a step that quotes the input of this name."""
    heard = []
    wf.on("instance.failed")(heard.append)

    @wf.step("t.refuse")
    def refuse(ctx):
        ((name, value),) = ctx.input.items()
        return ctx.fail("no", f"order A-77 was not {value}; {name}={value}", details={name: value})

    def fail_with(name):
        flow = chain(node("work", "t.refuse"), trigger=with_inputs(**{name: "string"}))
        run = wf.start(publish(wf, "order", flow), input={name: "accepted"})
        harness.drain()
        return wf.instances.get(run.id).failure, heard[-1]

    return fail_with


@pytest.mark.parametrize("name", ["cookie_consent", "token", "prior_authorization"])
def test_a_name_that_is_not_plainly_a_secrets_changes_no_stored_failure(fail_with, name):
    failure, event = fail_with(name)
    assert (
        failure.message == event.data["message"] == f"order A-77 was not accepted; {name}=accepted"
    )
    assert failure.details == {name: "accepted"}


def test_a_password_is_hidden_in_the_stored_failure(fail_with):
    failure, _ = fail_with("password")
    assert failure.message == "order A-77 was not [redacted]; password=[redacted]"
    assert failure.details == {"password": "[redacted]"}


def test_a_log_hides_what_only_may_be_a_secret(fail_with, caplog):
    fail_with("password_hint")
    assert "was not [redacted]" in caplog.text
    fail_with("cookie_consent")
    assert "was not accepted" in caplog.text


def test_the_rule():
    from stepwell.workflows.language.secret_names import secrecy_of

    for expected, names in (("PLAIN", PLAIN), ("POSSIBLE", POSSIBLE), ("NONE", NONE)):
        assert [name for name in names.split() if secrecy_of(name).name != expected] == []
