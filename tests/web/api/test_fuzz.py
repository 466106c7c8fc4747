"""Schemathesis finds no server error. FUZZ_EXAMPLES and FUZZ_SEED make a longer or another run."""

import os
import socket
from collections import defaultdict

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.support.graphs import publish, template

from .support import FAILING, HOOKED, HOURLY, NOWHERE, TELLING, WAITING

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "5"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))


@pytest.fixture
def contacts(monkeypatch, no_deliveries):
    """Each look-up or connection is noted and fails. PostgreSQL's driver makes its own."""
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise OSError("this test contacts nothing")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return tried


def real_values(wf):
    """By the name of a parameter or a body's field, so that requests get past the look-ups."""
    wf.subjects.put("order", 7, {"total": 5})
    wf.owners.put("acme", {"plan": "gold"})
    wf.calendars.put("a", {"mon-fri": ["08:00-17:00"]})
    wf.endpoints.create("a", NOWHERE)
    for key, graph in {"hourly": HOURLY, "hooked": HOOKED, "tells": TELLING}.items():
        publish(wf, key, graph)
    publish(wf, "orders", WAITING, "order")
    ids = [wf.start(key).id for key in ("waits", "fails", "tells")]
    ids.append(wf.start("orders", ("order", 7)).id)
    keys = ["waits", "fails", "hourly", "hooked", "orders"]
    return {
        "key": keys,
        "definition": keys,
        "source": keys + ids,
        "instances": ids,
        "subjects": ["7"],
        "owners": ["acme"],
        "webhook-deliveries": [each.id for each in wf.endpoints.deliveries()],
        "ids": [ids[:1]],
        "type": ["order"],
        "subject_type": ["order"],
        "subject": [("order", 7), None],
        "name": ["a"],
        "node": ["pay", "work"],
        "event": ["paid"],
        "version": [1],
        "graph": [WAITING, FAILING, HOURLY],
        "template": [template("new", WAITING)],
        "fields": [{"total": "1.5"}, {"plan": "free"}],
        "hours": [{"mon": ["08:00-17:00"]}],
        "url": [NOWHERE],
        "verify": ["standard"],
        "since": ["2026-01-01T00:00:00Z"],
        "until": ["2026-01-01T03:00:00Z"],
    }


def make_real(case, real, random):
    real = real | {"id": real.get(case.path.split("/")[2])}
    for part, chance in ((case.path_parameters, 0.9), (case.body, 0.7)):
        for name in part if isinstance(part, dict) else ():
            if real.get(name) and random.random() < chance:
                part[name] = random.choice(real[name])
    if case.path.endswith("/wait"):
        case.query = {"timeout": 0}
    for name in ("owner", "cursor"):
        if isinstance(case.query, dict) and random.random() < 0.8:
            case.query.pop(name, None)


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_request_is_a_server_error(wf, app, api, contacts):
    real, statuses = real_values(wf), defaultdict(set)
    document = api.ok("GET /openapi.json")
    for methods in document["paths"].values():
        for described in methods.values():
            described.pop("security", None)  # or requests would be spent on bad tokens
    schema = schemathesis.openapi.from_dict(document)
    schema.app = app

    def fuzz(operation, mode):
        @seed(SEED)
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.randoms(use_true_random=True))
        def run(case, random):
            make_real(case, real, random)
            response = case.call(
                base_url="http://localhost", headers={"Authorization": api.headers["Authorization"]}
            )
            statuses[operation.label].add(response.status_code)
            assert response.status_code < 500, (operation.label, response.text)

        run()

    operations = [each.ok() for each in schema.get_all_operations()]
    operations = [each for each in operations if each.path.startswith("/api/")]
    # What takes the real things away comes last.
    operations.sort(key=lambda each: each.method == "delete" or "retire" in each.path)
    for operation in operations:
        fuzz(operation, GenerationMode.POSITIVE)
        if operation.body:
            fuzz(operation, GenerationMode.NEGATIVE)
    assert not any(401 in each for each in statuses.values())
    assert sum(min(each) < 300 for each in statuses.values()) > len(operations) / 2
    assert contacts == []
