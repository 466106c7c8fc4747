"""A number in a body keeps its digits wherever its type is declared."""

from tests.support.graphs import chain, publish


def send(api, line, text):
    reply = api.request(*line.split(), content=text, headers={"Content-Type": "application/json"})
    assert reply.is_success, reply.text
    return reply.content and reply.json()


def test_a_decimal_field_keeps_its_scale(api):
    for written in ('"19.90"', "19.90"):
        send(api, "PATCH /subjects/order/1", f'{{"fields": {{"total": {written}}}}}')
        assert api.ok("GET /subjects/order/1")["fields"] == {"total": "19.90"}


def test_a_decimal_input_keeps_its_scale_and_an_undeclared_number_stays_one(wf, api):
    inputs = [{"name": "total", "type": "decimal"}]
    publish(wf, "typed", chain(trigger={"trigger": "manual", "inputs": inputs}))
    for key, stored in (("typed", "19.90"), ("waits", 19.9)):
        start = f'{{"definition": "{key}", "input": {{"total": 19.90}}}}'
        runs = [send(api, "POST /instances", start)]
        runs += send(api, "POST /bulk/start", f'{{"starts": [{start}]}}')
        assert [wf.instances.get(run["id"]).input for run in runs] == [{"total": stored}] * 2


def test_a_form_takes_a_number_that_a_float_would_round(wf, api):
    wf.form("weighing", {"properties": {"kg": {"type": "number", "exclusiveMinimum": 0.1}}})
    publish(wf, "weigh", chain(trigger={"trigger": "manual", "form": "weighing"}))
    start = '{"definition": "weigh", "input": {"kg": 0.10000000000000000001}}'
    run = send(api, "POST /instances", start)
    assert wf.instances.get(run["id"]).input == {"kg": "0.10000000000000000001"}


def test_a_number_that_a_form_types_keeps_its_scale(wf, api):
    kinds = {"total": "number", "rate": "number", "count": "integer", "free": ["number", "string"]}
    wf.form("order", {"properties": {name: {"type": kind} for name, kind in kinds.items()}})
    publish(wf, "ordered", chain(trigger={"trigger": "manual", "form": "order"}))
    given = '{"total": 19.90, "rate": 0.5, "count": 2.00, "free": 1.50}'
    run = send(api, "POST /instances", f'{{"definition": "ordered", "input": {given}}}')
    stored = {"total": "19.90", "rate": 0.5, "count": 2, "free": 1.5}
    assert wf.instances.get(run["id"]).input == stored
