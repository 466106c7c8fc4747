from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.workflows.language.conditions import holds
from stepwell.workflows.language.correlation import payload_correlation, wait_correlations

from .support import NOW, Row, clause, graph_of, instant, quick, scope_of

TYPES = ("string", "integer", "decimal", "boolean", "enum", "party", "date", "datetime", "list")
CODE, TOTAL = {"ref": "subject.code"}, {"ref": "subject.total"}
TYPED = graph_of(
    "loop", {"max": 1}, trigger={"inputs": [{"name": type, "type": type} for type in TYPES]}
)


def test_each_root_reads_its_own_data_and_what_is_missing_is_null():
    scope = scope_of(
        TYPED,
        subject={"total": "5.0", "secret": 1},
        input={"decimal": "1.5"},
        trigger={"event": "a.b", "payload": {"items": [{"id": 7}], "event": "inner"}},
        outputs={"work": {"n": 1}},
        owner=lambda: Row({"code": "acme"}),
    )
    expected = {
        "subject.total": Decimal(5),
        "owner.code": "acme",
        "input.decimal": Decimal("1.5"),
        "trigger.event": "a.b",
        "trigger.payload.items.0.id": 7,
        "trigger.items.0.id": 7,
        "steps.work.output": {"n": 1},
        "now": NOW,
    }
    missing = ["subject.secret", "trigger.items.1", "steps.done.output.n", "steps.work", "x", ""]

    assert {path: scope.read(path) for path in expected} == expected
    assert [scope.read(path) for path in missing] == [None] * len(missing)


def test_the_owner_is_loaded_once_and_only_if_it_is_read():
    loads = []
    scope = scope_of(owner=lambda: loads.append(1))

    scope.read("now")
    assert loads == []
    scope.read("owner.code")
    scope.read("owner.code")
    assert loads == [1]


def test_references_resolve_at_any_depth_but_not_inside_data():
    scope = scope_of(trigger={"a": {"ref": "now"}})
    value = [{"x": {"ref": "trigger.a"}}, {"relative": "PT1H"}, {"ref": "now", "y": 1}, {"ref": 1}]

    assert scope.resolve(value) == [
        {"x": {"ref": "now"}},
        instant("2027-01-08T15:00Z"),
        {"ref": "now", "y": 1},
        {"ref": 1},
    ]


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [
        (9007199254740993, "equals", 9007199254740992, False),
        (9007199254740993, "equals", "9007199254740993", True),
        ("100.5", "gt", "99.75", True),
        ("1e5", "equals", 100000, False),
        (True, "equals", 1, False),
        (True, "equals", "true", False),
        (None, "equals", None, False),
        ([1], "equals", 1, False),
        ([True, 2], "contains", "1", False),
        ([True, 2], "contains", True, True),
        ([True, 2], "contains", "2", True),
        ({}, "empty", ..., True),
        (0, "empty", ..., False),
        ("2027-01-08T15:30+02:00", "before", {"ref": "now"}, True),
        ("2027-01-10", "after", {"relative": "P1D"}, True),
        ("2027-01-08T23:00-05:00", "between", ["2027-01-09", "2027-01-10"], True),
        ("soon", "after", "2027-01-01", False),
        (5, "between", {"ref": "steps.work.output.range"}, True),
        (7, "equals", {"ref": "subject.code"}, False),
        ("7", "equals", "007", False),
        ("007", "equals", 7, False),
        ("007", "equals", "007", True),
        ("420601", "equals", "+420601", False),
        (" 7", "equals", "7", False),
        ("007", "in", [7, "7", "07"], False),
        ("007", "gt", 5, True),
        ("19.90", "equals", 19.9, True),
        ("0.50", "in", ["0.5"], True),
        (7, "in", [{"ref": "subject.code"}], False),
        (41, "in", [1, {"kind": "triggered_by"}], True),
    ],
)
def test_untyped_values_compare_by_what_they_hold(left, op, right, expected):
    scope = scope_of(
        trigger={"x": left},
        subject={"code": "007"},
        outputs={"work": {"range": [1, 5]}},
        starter="41",
    )

    assert holds(clause("trigger.x", op, right), scope) is expected


@pytest.mark.parametrize(
    ("subject", "condition", "expected"),
    [
        ({"code": "007"}, clause("subject.code", "equals", 7), False),
        ({"code": "Straße"}, clause("subject.code", "contains", "SS", case="insensitive"), True),
        ({"code": "A"}, clause("subject.code", "equals", "a", case="insensitive"), False),
        ({"count": 7, "code": "007"}, clause("subject.count", "in", [CODE]), False),
        ({"count": 7}, clause("subject.count", "equals", "007"), True),
        ({"total": "19.90", "code": "19.9"}, clause("subject.code", "equals", TOTAL), True),
        ({"total": "19.90", "code": "19.90"}, clause("subject.code", "equals", TOTAL), True),
        ({"total": "19.90", "tags": [19.9]}, clause("subject.tags", "contains", TOTAL), True),
        ({"code": "1.10"}, clause("subject.code", "equals", "1.1"), False),
        ({"total": "50000.00"}, clause("subject.total", "gte", 50000), True),
        ({"count": None}, {"not": clause("subject.count", "lt", 5)}, True),
        ({"due_on": "2027-01-09"}, clause("subject.due_on", "equals", {"ref": "now"}), True),
        (
            {"paid_at": "2027-01-08T14:00:00.9Z"},
            clause("subject.paid_at", "after", {"ref": "now"}),
            False,
        ),
        (
            {"paid_at": "9999-12-31T23:59:59-05:00"},
            clause("subject.paid_at", "after", "2027-01-01"),
            True,
        ),
    ],
)
def test_declared_fields_compare_as_their_type(subject, condition, expected):
    assert holds(condition, scope_of(subject=subject, zone="Pacific/Auckland")) is expected


def test_in_a_filter_trigger_is_the_payload_and_the_rest_is_the_instance():
    scope = scope_of(TYPED, input={"integer": 7}, trigger={"id": 1})
    where = clause("trigger.id", "equals", {"ref": "input.integer"})

    assert holds(where, scope.with_event({"id": 7}))
    assert not holds(where, scope.with_event({"payload": {"id": 7}}))
    assert scope.read("trigger.id") == 1


def test_a_filter_is_keyed_by_the_clause_that_tells_instances_apart():
    mine = clause("input.integer", "equals", {"ref": "trigger.order.id"})
    where = {"all": [clause("trigger.state", "equals", "paid"), mine]}

    ((path, key),) = wait_correlations(where, scope_of(TYPED, input={"integer": 7}))

    assert path == "order.id"
    assert payload_correlation({"order": {"id": "7.0"}}, path) == key
    assert payload_correlation({"order": {"id": 8}}, path) != key
    assert payload_correlation({}, path) is None


@pytest.mark.parametrize(
    "where",
    [
        clause("trigger.id", "equals", {"ref": "subject.count"}),
        clause("trigger.id", "equals", {"ref": "trigger.other"}),
        clause("trigger.id", "equals", {"relative": "P1D"}),
        clause("trigger.id", "gt", 1),
        {"any": [clause("trigger.id", "equals", 1), clause("trigger.id", "gt", 1)]},
        clause("trigger.id", "in", [1, {"ref": "subject.count"}]),
        clause("input.integer", "in", {"ref": "trigger.ids"}),
        {"not": clause("trigger.id", "equals", 1)},
    ],
)
def test_a_filter_that_pins_no_fixed_value_has_no_key(where):
    assert wait_correlations(where, scope_of(subject={"count": 1})) is None


def test_a_key_is_the_one_that_waits_have_been_stored_with():
    assert {payload_correlation({"x": each}, "x") for each in ("007", "7", 7, "+7.0")} == {
        "9e287f590d2dcbbf387bfb70928e621d"
    }


LOOKALIKES = [7, 7.0, "7", "007", " 7 ", "+7.00", 0, "-0", 0.1 + 0.2, "0.3", 1, True, "true", False]
LOOKALIKES += [10**30, 1e30, "a", "", None, [7], "2027-01-08", "2027-01-08T00:00:00+00:00"]


def assert_keys_agree(mine, theirs):
    scope = scope_of(
        TYPED,
        input=dict.fromkeys(TYPES, mine),
        outputs={"work": {"x": mine, "xs": [mine, "z"]}},
        starter="7",
    )
    filters = [clause("trigger.x", "equals", value) for value in (mine, {"kind": "triggered_by"})]
    for path in ["steps.work.output.x", *(f"input.{type}" for type in TYPES)]:
        filters.append(clause("trigger.x", "equals", {"ref": path}))
        filters.append(clause(path, "equals", {"ref": "trigger.x"}))
        filters.append(clause("trigger.x", "in", [{"ref": path}, "z"]))
    filters += [
        clause("trigger.x", "in", each) for each in ([mine], {"ref": "steps.work.output.xs"})
    ]
    for where in filters:
        keyed = wait_correlations(where, scope)
        if keyed is not None and holds(where, scope.with_event({"x": theirs})):
            assert ("x", payload_correlation({"x": theirs}, "x")) in keyed, where


def test_values_that_look_alike_have_one_key_whenever_they_are_equal():
    for mine in LOOKALIKES:
        for theirs in LOOKALIKES:
            assert_keys_agree(mine, theirs)


@quick(200)
@given(
    st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("01. -", max_size=5)
)
def test_a_payload_that_satisfies_a_filter_has_its_key(value):
    for other in (value, str(value), f" {value}", f"{value}0"):
        assert_keys_agree(value, other)
        assert_keys_agree(other, value)
