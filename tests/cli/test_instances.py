import io
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from stepwell.testing import Harness
from tests.support.graphs import chain, node, publish

PACK = node("pack", "shop.pack")
WAIT = node("payment", "wait", {"event": "order.paid", "match": "any", "timeout": "P1D"})
HOSTILE = "[bold]x[/oops] :smile: \x1b]0;t\x07\x9b2J\u202e\nnext"
AS_TEXT = r"[bold]x[/oops] :smile: \x1b]0;t\x07\x9b2J\u202e\nnext"


def test_start_passes_on_everything_it_is_given(cli, wf, database_url):
    publish(wf, "ship", chain(PACK), "order")
    wf.subjects.put("order", "eu:7", {"total": 5}, owner="acme")
    command = ["start", "ship", "--subject", "order:eu:7", "--input", '{"rush": true}']
    command += ["--key", "k", "--user", "ada", "--owner", "acme"]

    started = cli(*command, "--json").json

    stored = wf.instances.get(started["id"])
    assert started == {"id": stored.id, "created": True, "skipped": None}
    assert (stored.subject, stored.input) == (("order", "eu:7"), {"rush": True})
    assert (stored.key, stored.user, stored.owner) == ("k", "ada", "acme")
    assert cli(*command).out == f"Started before with this key: {stored.id}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("source", ["@input.json", "-"])
def test_input_keeps_its_letters_and_digits(cli, wf, monkeypatch, source, encoding):
    publish(wf, "ship", chain())
    data = f'{{"to": "Žofie", "id": {10**30 + 1}, "sum": 0.12345678901234567891}}'.encode(encoding)
    Path("input.json").write_bytes(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    shown = cli("start", "ship", "--input", source, "--wait", "--json").json
    assert shown["input"] == {"to": "Žofie", "id": 10**30 + 1, "sum": "0.12345678901234567891"}


def test_a_skipped_start_says_why(cli, wf):
    publish(wf, "ship", chain(WAIT, settings={"one_per_subject": "skip"}), "order")
    wf.subjects.put("order", "7", {})
    wf.start("ship", ("order", "7"))
    result = cli("start", "ship", "--subject", "order:7", "--wait")
    assert result == (0, "Not started: the subject has an active instance.\n", "")


def test_wait_exits_by_how_the_instance_ended(cli, wf):
    publish(wf, "ship", chain(PACK))
    publish(wf, "slow", chain(WAIT))
    completed = cli("start", "ship", "--wait", "--json")
    assert (completed.status, completed.json["path"]) == (0, ["start", "pack", "done"])
    assert completed.err == "packing\n"

    wf.troubles.append("out of tape")
    failed = cli("start", "ship", "--wait")
    assert failed.status == 1
    assert "Failure jammed: out of tape" in failed.lines

    late = cli("start", "slow", "--timeout", "0.01")
    assert late.status == 1
    assert "is still waiting at payment" in late.err


def test_emit_starts_and_resumes_once_for_a_key(cli, wf):
    publish(wf, "thank", chain(trigger={"trigger": "event", "event": "order.paid"}))
    waiting = wf.start(publish(wf, "ship", chain(WAIT))).id
    command = ["emit", "order.paid", "--payload", '{"sum": 3}', "--key", "p1", "--user", "ada"]

    result = cli(*command)

    (thanks,) = wf.instances.list(definition="thank")
    assert result.lines == ["Emitted: 1 started, 1 resumed.", f"Started {thanks.id}"]
    assert (thanks.trigger["payload"], thanks.user) == ({"sum": 3}, "ada")
    assert wf.instances.get(waiting).status == "completed"
    assert cli(*command, "--json").json["created"] is False


def test_signal_resumes_only_its_instance(cli, wf):
    publish(wf, "ship", chain(WAIT))
    one, other = wf.start("ship").id, wf.start("ship").id
    command = ["signal", one, "order.paid", "--payload", '{"sum": 3}', "--key", "s"]
    assert cli(*command, "--json").json["created"] is True
    assert wf.instances.get(one).steps[1].output == {"payload": {"sum": 3}}
    assert wf.instances.get(other).status == "waiting"


def test_list_filters_and_pages(cli, wf, database_url):
    publish(wf, "quick", chain())
    publish(wf, "slow", chain(WAIT), "order")
    wf.subjects.put("order", "7", {}, owner="acme")
    a, b = wf.start("quick", key="k").id, wf.start("quick").id
    c = wf.start("slow", ("order", "7")).id

    def ids(*options):
        return [each["id"] for each in cli("list", *options, "--json").json]

    assert ids() == [c, b, a]
    assert ids("--definition", "quick") == [b, a]
    assert ids("--status", "waiting") == ids("--subject", "order:7") == [c]
    assert ids("--owner", "acme") == [c]
    assert ids("--key", "k") == ids("--before", b) == [a]
    page = cli("list", "--limit", "2")
    assert page.lines[0] == "ID DEFINITION STATUS NODE SUBJECT OWNER STARTED"
    assert page.lines[1].startswith(f"{c} slow waiting payment order:7 acme 20")
    assert page.err == f"There are more: add --before {b}\n"
    assert cli("list", "--limit", "3").err == ""


def test_show_tells_the_wait_escalations_and_children(cli, wf):
    publish(wf, "remind", chain())
    remind = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "remind"}]}
    call = node("call", "start_workflow", {"definition": "remind"})
    publish(wf, "ship", chain(call, WAIT | {"escalations": [remind, remind]}))
    with Harness(wf) as harness:
        instance_id = wf.start("ship").id
        harness.drain()
        harness.travel(timedelta(minutes=90))
    instance = wf.instances.get(instance_id)
    wait, child = instance.waiting_for, wf.instances.list(parent=instance_id)[-1]

    lines = cli("show", instance_id).lines

    assert (
        f"Now Waits at payment for the event order.paid, until {wait.timeout_at:%a %F %T} UTC."
        f" Escalation 2 is due at {wait.escalates_at:%a %F %T} UTC."
    ) in lines
    assert f"payment 1 {instance.escalations[0].at:%F %T}Z" in lines
    assert f"{child.id} remind completed done" in lines
    shown = cli("show", instance_id, "--json").json
    assert shown["waiting_for"]["timeout_at"] == wait.timeout_at.isoformat()
    assert shown["children"][0]["id"] == child.id
    assert cli("list", "--parent", instance_id, "--json").json[-1]["id"] == child.id


def test_show_tells_why_an_instance_is_stalled(cli, wf, monkeypatch, sqlite_url):
    publish(wf, "ship", chain(PACK))
    monkeypatch.delenv("STEPWELL_APP")
    monkeypatch.setenv("STEPWELL_DATABASE_URL", sqlite_url)
    monkeypatch.setenv("STEPWELL_DISPATCH", "inline")
    instance_id = cli("start", "ship", "--json").json["id"]
    (line,) = [line for line in cli("show", instance_id).lines if line.startswith("Stalled")]
    assert "shop.pack" in line
    assert " stalled pack " in cli("list").lines[1]


def test_retry_adds_an_attempt_to_the_step_log(cli, wf):
    wf.troubles.append("out of tape")
    instance_id = wf.start(publish(wf, "ship", chain(PACK))).id
    assert cli("retry", instance_id).lines[-1] == f"Retrying {instance_id} at pack"
    first, second = [line for line in cli("show", instance_id).lines if line.startswith("pack ")]
    assert first.startswith("pack shop.pack 1 failed")
    assert first.endswith("jammed: out of tape")
    assert second.startswith("pack shop.pack 2 completed")
    assert second.endswith('{"boxes": 2}')
    assert "instance_not_retryable" in cli("retry", instance_id).err


@pytest.mark.parametrize(("children", "status"), [("awaited", "waiting"), ("all", "cancelled")])
def test_cancel_keeps_the_reason_and_chooses_the_children(cli, wf, children, status):
    publish(wf, "child", chain(WAIT))
    publish(wf, "ship", chain(node("call", "start_workflow", {"definition": "child"}), WAIT))
    instance_id = wf.start("ship").id
    shown = cli("cancel", instance_id, "--reason", "typo", "--children", children, "--json").json
    assert (shown["status"], shown["cancel_reason"]) == ("cancelled", "typo")
    assert wf.instances.list(definition="child")[0].status == status
    assert "instance_not_cancellable" in cli("cancel", instance_id).err


def test_users_text_is_neither_markup_nor_control_characters(cli, wf):
    publish(wf, "ship", chain(PACK))
    wf.troubles.append(HOSTILE)
    failed = wf.start("ship", input={"note": HOSTILE}).id
    cancelled = wf.start(publish(wf, "slow", chain(WAIT))).id
    cli("cancel", cancelled, "--reason", HOSTILE)

    for result in (cli("show", failed), cli("show", cancelled), cli("list", "--status", HOSTILE)):
        text = result.out + result.err
        assert AS_TEXT in text.replace(r"\u00", r"\x")  # a refusal quotes it as JSON
        assert text.replace("\n", "").isprintable()
    assert cli("show", cancelled, "--json").json["cancel_reason"] == HOSTILE


def test_a_refused_message_is_listed_and_then_resent_or_discarded(cli, wf):
    assert cli("refused").out == "No refused messages.\n"
    for key in ("late", "never"):
        wf.celery.tasks["stepwell.start"].apply(kwargs={"definition": key})
    never, late = (each["id"] for each in cli("refused", "list", "--json").json)
    assert cli("refused").lines[2].endswith('unknown_definition: there is no definition "late"')
    assert cli("refused", "resend", late).status == 1

    publish(wf, "late", chain())
    assert cli("refused", "resend", late).out == f"Started {wf.instances.list()[0].id}\n"
    assert cli("refused", "--json", "discard", never).json == {"id": never, "discarded": True}
    assert cli("refused", "--json").json == []


def test_a_number_keeps_its_scale_as_a_decimal_input(cli, wf):
    inputs = [{"name": "amount", "type": "decimal"}, {"name": "sizes", "type": "list"}]
    publish(wf, "refund", chain(trigger={"trigger": "manual", "inputs": inputs}))
    given = '{"amount": 19.90, "sizes": [1.50, 1e3]}'
    shown = cli("start", "refund", "--input", given, "--wait", "--json").json
    assert shown["input"] == {"amount": "19.90", "sizes": [1.5, 1000.0]}
