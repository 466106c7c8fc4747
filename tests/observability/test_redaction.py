import json
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.observability.redaction import scrub, scrub_data, secrets_in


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
        urlencode({"a": value}),
    ):
        assert "QQ" not in scrub(f"refused {text}", secrets)


def test_a_secret_that_a_shortened_message_cuts_is_hidden():
    key = "-----BEGIN KEY-----" + "MIIEvQ" * 500
    assert scrub(printable(f"bad {key}"), secrets_in({"private_key": key})) == "bad [redacted]"


def test_data_is_copied_only_if_it_holds_a_secret_and_may_contain_itself():
    plain, looped = {"items": [1, ("a",)]}, []
    looped.append(looped)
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
        "bearer ",
        "api ",
        "a.",
    ],
)
def test_long_awkward_text_is_scanned_to_its_end(unit):
    """A quadratic scan would not end within the suite's time limit."""
    text = f"x={unit * (500_000 // len(unit))}\n://a:QQ@b"
    assert "QQ" not in scrub(text)
