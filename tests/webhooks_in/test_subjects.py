"""Finding a delivery's subject."""

import json
from decimal import Decimal

import pytest
from sqlalchemy.orm import Session

from stepwell.workflows.features.webhooks_in import subjects
from tests.engine.models import Order, Team, register_orders

from .senders import SQLITE_ONLY, hooked, refusal, repeat_of, stored


@pytest.fixture
def find(wf, web):
    """Delivers a value, and gives the id and owner of the subject that it found."""

    def find(subject_type, field, value, owner=None):
        key = f"by-{field}"
        if key not in [each.key for each in wf.definitions.list()]:
            hooked(wf, key=key, subject_type=subject_type, subject=by(field))
        body = json.dumps({"v": value}).encode()
        reply = web.deliver(wf.hooks.get(key, owner=owner), f"d{stored(wf)}", body)
        if reply.status_code != 202:
            return refusal(reply)
        run = wf.instances.get(reply.json()["instance"])
        return run.subject[1], run.owner

    return find


MISSING = (404, "subject_missing")


def by(field):
    return {"lookup": field, "value": {"ref": "payload.v"}}


def test_a_kept_subject_is_the_owners_first_with_exactly_that_value(wf, find):
    odd = 'é%_"\\\n'
    for id, twin, owner in [
        ("1", "ab", "globex"),
        ("2", "AB", "acme"),
        ("3", "ab", "acme"),
        ("4", "ab", "acme"),
        ("5", odd, "acme"),
        ("6", 12, "acme"),
    ]:
        wf.subjects.put("ticket", id, {"twin": twin, "total": f"{id}.50"}, owner=owner)

    assert find("ticket", "twin", "ab", "acme") == ("3", "acme")
    assert find("ticket", "twin", "ab") == ("1", "globex")
    assert find("ticket", "twin", odd, "acme") == ("5", "acme")
    assert find("ticket", "twin", "12", "acme") == ("6", "acme")
    assert find("ticket", "total", 4.5, "acme") == ("4", "acme")
    assert find("ticket", "twin", "AB", "globex") == MISSING
    for value in ("%", "a_", "", None, ["ab"], {"a": 1}, "x" * 60_000):
        assert find("ticket", "twin", value, "acme") == MISSING


def test_a_mapped_subject_is_found_by_a_column_or_a_relation(wf, host, find, monkeypatch):
    register_orders(wf)
    with Session(host) as session, session.begin():
        session.add_all([Team(id=1), Team(id=2, plan="pro")])
        session.add_all(
            Order(id=id, team_id=team, lines=id, total=Decimal(id) / 2)
            for id, team in [(1, 1), (9, 2), (10, 2)]
        )
    monkeypatch.setattr(subjects, "MAX_TESTED", 1)  # so SQL has to do the finding

    assert find("order", "state", "new", 2) == find("order", "plan", "pro") == ("9", "2")
    assert find("order", "lines", "10") == find("order", "total", "5.0") == ("10", "2")
    assert find("order", "lines", 1, 2) == find("order", "state", "new", "acme") == MISSING
    for value in (9.5, True, "nine", 2**40, 10**30):
        assert find("order", "lines", value) == find("order", "total", value) == MISSING


@SQLITE_ONLY
def test_an_adapter_is_paged_up_to_a_limit(wf, find):
    class Parcels:
        def load(self, id):
            return {"code": int(id)}

        def page(self, owner, after, limit):
            first = int(after or 0) + 1
            return range(first, first + limit)

    wf.subject("parcel", Parcels(), fields={"code": "integer"})

    assert find("parcel", "code", 450) == ("450", None)
    assert find("parcel", "code", 2001) == (500, "subject_lookup_too_wide")


def test_a_repeat_succeeds_after_its_subject_has_gone(wf, web):
    hook = hooked(wf, subject_type="ticket", subject=by("twin"))
    assert refusal(web.deliver(hook, body=b'{"v": "ab"}')) == MISSING
    assert stored(wf) == 0

    wf.subjects.put("ticket", 1, {"twin": "ab"}, owner="acme")
    first = web.deliver(hook, body=b'{"v": "ab"}')
    wf.subjects.delete("ticket", 1)

    assert first.json()["created"]
    assert web.deliver(hook, body=b'{"v": "ab"}').json() == repeat_of(first)


def test_an_id_with_a_leading_zero_finds_no_record_by_its_number(wf, find):
    wf.subject("parcel", fields={"number": "integer"})
    wf.subjects.put("parcel", "a", {"number": "007"})
    assert find("parcel", "number", 7) == find("parcel", "number", "7") == ("a", None)
    assert find("parcel", "number", "007") == find("parcel", "number", "+7") == MISSING
