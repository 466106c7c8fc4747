"""`Idempotency-Key` on the writes that have no key in the engine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from stepwell.workflows.store import answers

BATCH = "POST /bulk/start", {"starts": [{"definition": "waits"}]}


@pytest.fixture
def url(database_url):
    return database_url


def test_a_repeat_gets_the_first_answer_and_does_nothing(api, wf):
    id = api.start("fails")
    for line, body, status in (
        (f"POST /instances/{id}/retry", None, 204),
        ("POST /definitions", {"key": "new"}, 201),
    ):
        first, again = (api.call(line, body, key=line) for _ in "12")
        assert (first.status_code, again.status_code) == (status, status)
        assert (again.content, again.headers["idempotent-replayed"]) == (first.content, "true")
    assert len(wf.calls) == 2


def test_a_key_belongs_to_one_request_of_one_caller_for_a_day(api, client_of, wf, monkeypatch):
    api.ok(*BATCH, key="k")
    assert api.refused(BATCH[0], {"starts": []}, key="k") == (422, "idempotency_key_reused")
    assert client_of("viewer").refused(*BATCH, key="k") == (403, "role_too_low")
    client_of(user="grace").ok(*BATCH, key="k")
    client_of(owner="acme").ok(*BATCH, key="k")
    monkeypatch.setattr(answers, "KEPT", timedelta())
    api.ok(*BATCH, key="k")
    assert wf.instances.count() == 4


def test_a_refusal_frees_the_key(api, wf):
    wf.definitions.retire("waits")
    assert api.refused(*BATCH, key="k") == (409, "definition_not_active")
    wf.definitions.activate("waits")
    assert api.ok(*BATCH, key="k")[0]["created"]


def test_a_repeat_while_the_first_runs_is_refused(api, wf, monkeypatch):
    entered, go_on, start_many = threading.Event(), threading.Event(), wf.start_many

    def slowly(starts):
        entered.set()
        go_on.wait(30)
        return start_many(starts)

    monkeypatch.setattr(wf, "start_many", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(api.ok, *BATCH, key="k")
        entered.wait(30)
        refusal = api.refused(*BATCH, key="k")
        go_on.set()
    assert refusal == (409, "request_unfinished")
    assert (api.ok(*BATCH, key="k"), wf.instances.count()) == (first.result(), 1)


def test_an_erasure_takes_the_answers_that_could_quote_its_data(api, client_of, wf):
    other = client_of(owner="other")
    api.ok(*BATCH, key="k")
    kept = other.ok(*BATCH, key="k")
    wf.erase(owner="acme")
    assert api.refused(*BATCH, key="k") == (409, "answer_erased")
    assert other.ok(*BATCH, key="k") == kept


def test_pruning_deletes_the_answers_whose_day_is_over(api, wf, monkeypatch):
    def left_after_pruning(**options):
        wf.prune(timedelta(days=30), **options)
        with wf.runtime.transaction() as tx:
            return len(tx.run(answers.answers.select()).all())

    api.ok(*BATCH, key="k")
    assert left_after_pruning() == 1
    monkeypatch.setattr(answers, "KEPT", timedelta())
    assert (left_after_pruning(dry=True), left_after_pruning()) == (1, 0)
