import re

import pytest

from tests.test_docs import PAGES, ROOT

from .support import BEARER, SECRET, as_json, calling, ref

URL = "https://pay.test/"
POST = {"method": "POST"}
FAULTS = [
    ({"url": "ftp://pay.test/"}, "invalid_url /url"),
    ({"url": "https://{a}.pay.test/", "path": {"a": "b"}}, "invalid_url /url"),
    ({"url": URL + "{a}"}, "invalid_config /url"),
    ({"url": URL + "{a}", "path": {"a": ".."}}, "invalid_value /path/a"),
    ({"url": ref("a"), "path": {"a": 1}}, "invalid_config /path/a"),
    ({"url": {"ref": "input.nothing"}}, "unknown_input /url/ref"),
    ({"query": ref("a")}, "invalid_config /query"),
    ({"query": {"a": {"secret": "pay", "prefx": "a"}}}, "invalid_config /query/a"),
    ({"headers": {"Host": "a"}}, "invalid_config /headers/Host"),
    ({"headers": {"A: b": "c"}}, "invalid_config /headers/A: b"),
    ({"headers": {"A": "b", "a": "c"}}, "invalid_config /headers/a"),
    ({"headers": {"A": "b\nC: d"}}, "invalid_value /headers/A"),
    ({"body": {}}, "invalid_config /body"),
    ({"timeout": 0}, "invalid_config /timeout"),
    ({"timeout": "PT1H"}, "invalid_config /timeout"),
    ({"timeout": "soon"}, "invalid_config /timeout"),
    ({"outcomes": {"40x": "a"}}, "invalid_config /outcomes/40x"),
    ({"outcomes": {"5xx": "error"}}, "invalid_config /outcomes/5xx"),
    (POST | {"body": [{"secret": "pey"}]}, "unknown_secret /body/0/secret"),
    (POST | {"body": {"secret": None}}, "unknown_secret /body/secret"),
    (POST | {"body": {"secret": "pay", "prefix": ref("a")}}, "invalid_config /body/prefix"),
    (
        {"url": "http://pay.test/", "headers": BEARER},
        "secret_not_bound /headers/Authorization/secret",
    ),
    ({"url": "https://me:hunter2@pay.test/"}, "literal_credential /url"),
    ({"url": URL + "?api_key=hunter2"}, "literal_credential /url"),
    ({"headers": {"authorization": "Basic hunter2"}}, "literal_credential /headers/authorization"),
    ({"headers": {"X-Vault-Token": "hunter2"}}, "literal_credential /headers/X-Vault-Token"),
    ({"query": {"secret": "hunter2"}}, "literal_credential /query/secret"),
    (POST | {"body": {"a": {"password": "hunter2"}}}, "literal_credential /body/a/password"),
]


@pytest.fixture
def report_on(wf, harness):
    wf.secret("pay", SECRET, hosts=["pay.test"])
    return lambda config: wf.validate(calling(**{"url": URL} | config))


def test_each_fault_is_reported_at_its_place_and_quotes_no_credential(report_on):
    for config, fault in FAULTS:
        issues = report_on(config).errors
        assert [f"{each.code} {each.path}" for each in issues] == [fault]
        issue = issues[0]
        assert "hunter2" not in repr(issue)
        assert issue.code != "literal_credential" or "wf.secret()" in issue.message


def test_what_may_be_right_is_only_a_warning(report_on):
    report = report_on(POST | {"url": "http://127.0.0.2/", "body": {"token": "ETH"}})
    assert report.valid
    assert [issue.code for issue in report.warnings] == ["address_refused", "literal_credential"]
    assert report_on({"headers": BEARER, "timeout": "PT5S", "query": []}).issues == []


def test_the_pages_examples_run_in_order(receiver, origin, monkeypatch):
    monkeypatch.setenv("STEPWELL_ALLOWED_NETWORKS", '["127.0.0.1/32"]')
    receiver.otherwise = as_json({"id": "ch_1"}, 201)
    code, names = "\n".join(re.findall(r"```python\n(.*?)```", PAGES["http.md"], re.DOTALL)), {}
    exec(code.replace("https://pay.example.com", origin), names)
    names["wf"].close()
    (request,) = receiver.requests
    assert (request.path, request.json) == ("/customers/c_7/charges", {"amount": "19.90"})


def test_every_code_is_on_the_page():
    source = "".join(
        path.read_text("utf-8") for path in ROOT.glob("workflows/features/http_calls/*.py")
    )
    codes = set(re.findall(r'(?:StepwellError|Fail|error)\(\s*f?"([a-z_]+)', source))
    assert len(codes) > 10
    assert {code for code in codes if f"`{code}" not in PAGES["http.md"]} == {"invalid_argument"}
