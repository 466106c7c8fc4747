import json
from urllib.parse import urlencode

import pytest
from celery.utils.saferepr import saferepr
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.tasks import hiding_secrets
from stepwell.workflows.language import redaction
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.language.redaction import scrub, scrub_data, secrets_in


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("host=db password={} user=app", "s3,c&r3t"),
        ("connect(db_password={}, port=5)", "'two words'"),
        ("GET /v1?access_token={}&page=2", "abc.def"),
        ('{{"apiKey": {}, "page": 2}}', r'"a\"b"'),
        (r'"{{\"secret\": {}, \"page\": 2}}"', r"\"a b\""),
        ("{{'credentials': {}, 'page': 2}}", "{'user': 'a}', 'pin': [1, 2]}"),
        ("[Settings(secret={})]", "Key(value='a b')"),
        ("Invalid API key: {}", "sk_live_123"),
        ("password:{} refused", "abc"),
        ("Authorization: {}\nHost: example.com", "Basic YTpi"),
        ("Cookie: {}", "a=1; b=2"),
        ("sent Bearer {} twice", "eyJhbGciOi.J9.x-y_z"),
        ("redis://:{}@cache:6379/0", "p@ss:word"),
        ("https://token:{}@example.com/a@b", "abc"),
        ("amqp://me@example.com:{}@broker", "abc"),
        ("truncated {{'password': {}", "'abc de"),
        ("user: app\npassword: {}\nport: 5", "swordfish"),
        ("password: {} user: app", "swordfish"),
        ("password={} was refused", "swordfish"),
        ("invalid_token: {} has expired", "eyJhbGciOi"),
        ("token: {} has expired", "expired.a1"),
        ("Authorization: {}", "Token abcdef"),
        ("Authorization: {}", "Custom a1b2"),
        ('"credentials": {},', '{\n  "pin": "a1b2"\n}'),
        ("private_key={} is bad", "-----BEGIN PRIVATE KEY-----\nMII\n-----END PRIVATE KEY-----"),
        ("password: {}", "correct_horse"),
        ("password: {}", "1234"),
        ("secret: {} is bad", "/wJalr/K7MDENG"),
        ("{{'password': {}}}", "['This field is required.', 'a1b2']"),
        ("login(secret_id={})", "'a1b2'"),
    ],
)
def test_what_looks_secret_is_hidden_and_the_rest_is_kept(text, secret):
    hidden = text.format("[redacted]")
    assert scrub(text.format(secret)) == hidden
    assert scrub(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "Task stepwell.visit[wf:01k:check_password:1] succeeded",
        "NoCredentialsError: Unable to locate credentials",
        'File "/app/secrets.py", line 3, in read_token',
        "if token == expected:",
        "max_tokens=100 http://example.com:8080/a@b",
        "the bearer token is missing.",
        "Bearer Token is missing",
        'Bearer error="invalid_token"',
        "invalid_token: the access token has expired",
        "could not refresh token: Connection refused",
        "could not refresh token: 401 Unauthorized",
        "could not refresh token: ConnectionError('no route')",
        "could not refresh token: HTTP 500 from upstream",
        "could not refresh token: [Errno 111] Connection refused",
        "could not refresh token: request failed: EOF",
        "POST https://example.com/oauth/token: 503",
        "read secret: /run/secrets/db not found",
        "invalid_token: signature_mismatch",
        "{'password': ['This field is required.'], 'age': 3}",
        "password: can't be blank",
        "payment authorization: card declined, try another",
        "Unexpected token: <",
        "token: expired.",
        "Login(token=None, has_password=False, api_key='')",
        '{"secret": null, "credentials": {}}',
        '{"token":null,"page":2}',
        "authorization_id=ch_3Nx9 secret_name=prod/db passwordExpiresAt=2027-01-04",
        "secretary=Ana",
    ],
)
def test_ordinary_text_is_kept(text):
    assert scrub(text) == text


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8"), max_size=20))
def test_a_known_value_is_hidden_however_it_is_spelled(rest):
    value = f"QQ{rest}ZZ"
    secrets = secrets_in({"deep": [{"credentials": {"pin": value}}]})
    for text in (
        value,
        repr([value]),
        repr(OSError(repr([value, ""]))),
        json.dumps([value]),
        repr(value.encode(errors="replace")),
        urlencode({"a": value}),
    ):
        assert "QQ" not in scrub(f"refused {text}", secrets)


def test_values_that_only_describe_a_secret_are_kept():
    data = {
        "credentials": {"username": "admin", "type": "basic"},
        "authorization_status": "pending",
        "api_key": {"ref": "input.key"},
        "cookies": {"seen": "true", "session_id": "a1b2c3"},
    }
    text = "basic login of admin is pending, and input.key is not true in "
    assert scrub(f"{text}a1b2c3", secrets_in(data)) == f"{text}[redacted]"
    flags = {"has_password": False, "token": None, "secret_name": "prod/db"}
    assert scrub_data(flags) is flags


def test_a_short_secret_is_not_found_inside_a_word_or_number():
    secrets = secrets_in({"password": "test", "pin_secret": 1234})
    assert scrub("the latest order, 912345", secrets) == "the latest order, 912345"
    assert scrub(r"a_test 1234 \ntest %3Dtest", secrets).count("[redacted]") == 4


def test_in_source_code_only_a_literal_is_hidden():
    code = 'login(token=token, password="{}")'
    assert scrub(code.format("a1b2"), is_code=True) == code.replace('"{}"', "[redacted]")


def test_of_a_large_message_only_what_a_monitor_shows_is_scrubbed(monkeypatch):
    """That is done in the worker's main process, which takes no other message meanwhile."""
    scrubbed = []
    monkeypatch.setattr(redaction, "scrub", lambda text, _, **__: scrubbed.append(text) or text)
    data = {"input": {"deep": [["a"] * 5000, {"b": 1}, []], "rows": [""] * 5000}}
    assert hiding_secrets.shown(data, []) == saferepr(data, 1024)
    assert len(scrubbed) <= 1024


def test_a_secret_that_a_shortened_message_cuts_is_hidden():
    key = "-----BEGIN KEY-----" + "MIIEvQ" * 500
    assert scrub(printable(f"bad {key}"), secrets_in({"private_key": key})) == "bad [redacted]"


def test_data_is_copied_only_if_it_holds_a_secret_and_may_contain_itself():
    plain, looped = {"items": [1, ("a",)]}, []
    looped += [looped, looped]
    assert scrub_data(plain) is plain
    assert scrub_data([{"token": 1, "n": 2}]) == [{"token": "[redacted]", "n": 2}]
    assert "[redacted]" in repr(scrub_data(looped))


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        " ",
        "\\",
        "a:",
        "://a:",
        ":",
        "token",
        "token=",
        "token='",
        'token=\\"',
        "token=(",
        "token=a(",
        "token=&",
        "token=, ",
        "cookie:,",
        "token: a ",
        "token='A a a ",
        "token: /a",
        "-----BEGIN PRIVATE KEY-----",
        "bearer ",
        "api ",
        "a.",
    ],
)
def test_long_awkward_text_is_scanned_to_its_end(unit):
    """A quadratic scan would take some 10**10 steps."""
    text = f"x={unit * (200_000 // len(unit))}\n://a:QQ@b"
    assert "QQ" not in scrub(text)


def test_patterns_that_repeat_a_group_stop_where_its_last_whole_match_ends():
    """Python 3.11.0 to 3.11.4 go further, unless the group is atomic."""
    assert redaction._WORD.match("abc&page=2")[0] == "abc"
    assert redaction._TWO_CODES.match("invalid_token: bad_") is None
