"""Inputs and payloads, by every way in."""

import json
import subprocess
from decimal import Decimal
from uuid import uuid4

import pytest

from stepwell import Workflows
from tests.cli.support import STEPWELL, until
from tests.support.graphs import chain, publish
from tests.webhooks_in.senders import Web, hooked

from .support import KIB, MIB, cli, doubled, nested, post, refusal

ROOM = 256 * KIB - len('{"a":""}')
FITTING = {
    "bytes": json.dumps({"a": "x" * ROOM}, separators=(",", ":")),
    "values": json.dumps({"a": [0] * (ROOM // 2)}, separators=(",", ":")),
    "nesting": nested(31),
    "digits": f'{{"a": {"9" * 4000}}}',
}
# Each with words of which its refusal has one.
EXCESSIVE = {
    "a byte more": (json.dumps({"a": "x" * (ROOM + 1)}), ["limit of 262144"]),
    "many values": (f'{{"a": [{"[]," * 300_000}0]}}', ["limit of 262144"]),
    "a level more": (nested(33), ["more than 32 deep"]),
    "endless nesting": (nested(40_000), ["nested too deeply", "more than 64 deep"]),
    "a digit more": (f'{{"a": {"9" * 4001}}}', ["more than 4000 digits"]),
    "a million digits": (f'{{"a": {"9" * 10**6}}}', ["more than 4000 digits", "limit of 262144"]),
    "a huge exponent": ('{"a": 1e999999999}', ["more than 4000 digits"]),
    "a tiny exponent": ('{"a": 1e-999999999}', ["more than 4000 digits"]),
    "numbers that grow": (f'{{"a": [{"1e3999," * 30_000}0]}}', ["exponent is out of range"]),
    "escapes before a fault": (
        '{"a": "' + "\\n" * 1_500_000 + '", "b": NaN}',
        ["NaN is not a JSON number", "limit of 262144"],
    ),
}


def check_all(send, wf):
    """`send` takes JSON text, and gives the refusal or None."""
    for name, (text, words) in EXCESSIVE.items():
        answer = send(text)
        assert any(each in str(answer) for each in words), (name, answer)
        assert len(answer) < 1000
    assert wf.instances.count() == 0
    for name, text in FITTING.items():
        assert send(text) is None, name
    assert until(lambda: wf.instances.count(status="completed") == len(FITTING))


def test_over_the_api(wf, client):
    api, flow = client(), publish(wf, "flow", chain())

    def send(text):
        response = post(api, "/instances", f'{{"definition": "{flow}", "input": {text}}}')
        assert response.status_code in (201, 422)
        return None if response.is_success else response.text

    check_all(send, wf)


def test_by_a_webhook(wf):
    web, hook = Web(wf.asgi()), hooked(wf)

    def send(text):
        response = web.deliver(hook, uuid4().hex, text.encode())
        assert response.status_code in (202, 413, 422)
        return None if response.is_success else response.text

    check_all(send, wf)


def test_on_the_command_line(wf, tmp_path):
    flow, file = publish(wf, "flow", chain()), tmp_path / "input.json"

    def send(text):
        file.write_text(text)
        status, printed = cli(wf, "start", flow, "--input", f"@{file}")
        return printed if status else None

    check_all(send, wf)
    assert "is larger than 16777216 bytes" in cli(wf, "start", flow, "--input", "@/dev/zero")[1]


def test_in_a_message_to_a_real_worker(tmp_path):
    wf = Workflows()
    flow = publish(wf, "flow", chain())

    def send(text):
        task_id = str(uuid4())
        with wf.celery.producer_or_acquire() as producer:
            producer.publish(
                f'[[], {{"definition": "{flow}", "input": {text}}}, null]',
                routing_key="stepwell",
                headers={"task": "stepwell.start", "id": task_id},
                content_type="application/json",
                content_encoding="utf-8",
            )

        def answers():
            assert worker.poll() is None
            refused = [each.message for each in wf.refused.list(limit=1) if each.task_id == task_id]
            return refused or [None for _ in wf.instances.list(key=task_id)]

        return until(answers)[0]

    # It inherits the caps.
    with subprocess.Popen([STEPWELL, "worker", "--pool", "solo"], cwd=tmp_path) as worker:
        try:
            check_all(send, wf)
        finally:
            worker.kill()


def test_in_python(wf):
    flow, loop = publish(wf, "flow", chain()), []
    loop.append(loop)
    for value, words in [
        (doubled(30), "far over the limit of 262144"),
        (["x" * MIB] * 100_000, "far over the limit of 262144"),
        ([10**3999] * 100_000, "far over the limit of 262144"),
        ([Decimal("1e3999")] * 100_000, "far over the limit of 262144"),
        (dict.fromkeys(map(str, range(100_000)), "x" * MIB), "far over the limit of 262144"),
        (loop, "contains itself"),
        (1 << 4_000_000, "more than 4000 digits"),
        (Decimal("1e999999999"), "more than 4000 digits"),
        ("x" * (ROOM + 1), "is 262145 bytes"),
    ]:
        assert words in refusal(wf.start, flow, input={"a": value})
        assert words in refusal(wf.emit, "go", {"a": value})
    for text in FITTING.values():
        run = wf.instances.get(wf.start(flow, input=json.loads(text)).id)
        assert (run.status, run.input) == ("completed", json.loads(text))


def test_a_wrong_argument_is_not_written_out(wf):
    flow = publish(wf, "flow", chain())
    assert "invalid_definition_key" in refusal(wf.start, doubled(30))
    assert "invalid_event_key" in refusal(wf.emit, doubled(30))
    assert "1 to 255 characters" in refusal(wf.start, flow, key="x" * 256)
    assert "4000 digits" in refusal(wf.start, flow, key=1 << 4_000_000)
    assert wf.start(flow, key="x" * 255).created


@pytest.mark.parametrize("kind", ["integer", "decimal"])
def test_a_number_in_text_has_no_more_digits_than_another(wf, kind):
    wf.subject("order", fields={"n": kind})
    inputs = [{"name": "n", "type": kind}]
    flow = publish(wf, "flow", chain(trigger={"trigger": "manual", "inputs": inputs}))
    for text in ("9" * 4001, "9" * 250_000, "0." + "9" * 250_000, "1e999999999"):
        assert "input.n must be" in refusal(wf.start, flow, input={"n": text})
        assert "n must be" in refusal(wf.subjects.put, "order", 1, {"n": text})
    assert wf.start(flow, input={"n": "9" * 4000}).created


def test_a_long_list_is_held_against_many_options(wf):
    inputs = [{"name": "n", "type": "list", "options": list(range(70_000))}]
    flow = publish(wf, "flow", chain(trigger={"trigger": "manual", "inputs": inputs}))
    assert wf.start(flow, input={"n": [69_999] * 40_000}).created
    assert "not -1" in refusal(wf.start, flow, input={"n": [-1]})


def test_a_requests_body(wf, client):
    api, start = client(), json.dumps({"definition": publish(wf, "flow", chain())})
    assert post(api, "/instances", start.ljust(4 * MIB)).status_code == 201
    for body in (start.ljust(4 * MIB + 1), iter([b" " * MIB] * 5)):
        response = post(api, "/instances", body)
        assert (response.status_code, response.json()["code"]) == (413, "payload_too_large")
    assert "line 4000001" in post(api, "/instances", "\n" * 4_000_000 + "x").text


def test_a_request_with_very_many_faults_gets_a_short_answer(wf, client):
    api, many = client(), dict.fromkeys(map(str, range(50_000)), 0)
    for line, body in [
        ("POST /instances", many),
        ("POST /bulk/start", {"starts": [{}] * 100_000}),
        ("PUT /calendars/a", {"hours": {"mon": [0] * 100_000}}),
    ]:
        response = api.call(line, body)
        assert response.status_code == 422
        assert len(response.content) < 10 * KIB
