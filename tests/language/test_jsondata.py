import codecs
import enum
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from stepwell.workflows.language import jsondata
from stepwell.workflows.language.graph import blank_graph
from stepwell.workflows.language.jsondata import parse, plain, plain_object
from stepwell.workflows.language.names import check_definition_key, check_event_key

from .support import refused


class Size(enum.StrEnum):
    LARGE = "large"


def test_exact_types_become_exact_text():
    value = {
        Size.LARGE: (Size.LARGE, Decimal("12.50"), Decimal("1E+3")),
        "on": [date(2027, 1, 2), datetime(2027, 1, 2, 3, 4, 5, 6, UTC), UUID(int=1)],
    }

    copy = plain(value, "output", "invalid_output")

    assert copy == {
        "large": ["large", "12.50", "1000"],
        "on": [
            "2027-01-02",
            "2027-01-02T03:04:05.000006+00:00",
            "00000000-0000-0000-0000-000000000001",
        ],
    }
    assert [type(key) for key in copy] == [str, str]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("a\x00", " holds a NUL"),
        ("\ud800", " holds a lone surrogate (U+D800)"),
        ({"\udfff": 1}, ".\\udfff holds a lone surrogate"),
        (float("nan"), " is nan"),
        (Decimal("Infinity"), " is Infinity"),
        (Decimal("1e999999"), " is a decimal of more than"),
        pytest.param(10**4000, " is an integer of more than", id="huge"),
        ({1: 2}, " has a key of type int"),
        ({1}, " is of type set"),
        (b"x", " is of type bytes"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_its_field(value, reason):
    with refused("invalid_output", f"output.items[2].name{reason}"):
        plain({"items": [0, 1, {"name": value}]}, "output", "invalid_output")


def test_nesting_stops_at_32_levels_and_so_do_cycles():
    nested = []
    for _ in range(31):
        nested = [nested]
    cycle = {}
    cycle["self"] = cycle

    assert plain(nested, "x", "bad") == nested
    for value in ([nested], cycle):
        with refused("bad", "nested more than 32 deep"):
            plain(value, "x", "bad")


@pytest.mark.parametrize("digits", [16, 20, 4000])
def test_a_long_integer_keeps_every_digit_through_storage(digits):
    value = {"id": 1 - 10**digits}

    assert json.loads(jsondata.encode(plain(value, "x", "bad"))) == value


def test_an_object_is_held_to_its_size_in_bytes():
    assert plain_object(None, "output", "bad", 10) == {}
    assert plain_object({"a": "é"}, "output", "bad", 10) == {"a": "é"}
    with refused("bad", "output is 11 bytes, over the limit of 10"):
        plain_object({"a": "éa"}, "output", "bad", 10)
    with refused("bad", "output must be an object, not list"):
        plain_object([1], "output", "bad", 10)


def test_a_logged_input_is_described_or_truncated_but_never_refused():
    assert jsondata.loggable({"a": Decimal("1.5"), "b": "\x00"}, 100) == {
        "a": "1.5",
        "b": "[not logged: b holds a NUL character (U+0000)]",
    }
    assert jsondata.loggable({"a": "x" * 100}, 100) == {"truncated": True, "bytes": 108}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse('{\r\n"name": "Schválenie"\r\n}'.encode(encoding), "f") == {"name": "Schválenie"}


def test_text_may_start_with_a_byte_order_mark():
    assert parse(codecs.BOM_UTF8.decode() + "[1]", "f") == [1]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'{\n  "a": }', "Expecting value at line 2, column 8"),
        (b"", "it is empty at line 1, column 1"),
        (b'{\n"a": "\xe1"}', "not UTF-8 at line 2, column 7"),
        (b'["NaN",\n NaN]', "NaN is not a JSON number at line 2, column 2"),
        (b'{"a": {"a": 1},\n "b": 1, "b": 2}', "key is repeated at line 2, column 10"),
        pytest.param(b"[" * 100_000, "nested too deeply at line 1", id="deep"),
        pytest.param(b"[1, " + b"9" * 5000 + b"]", "4000 digits at line 1, column 5", id="long"),
        (b"1e3999", "exponent is out of range"),
        (b"1e99999999999999999999", "more than 4000 digits"),
    ],
)
def test_bad_json_is_refused_with_its_line_and_column(data, reason):
    with refused("invalid_json", "flow.json is not valid JSON", reason):
        parse(data, "flow.json")


def test_a_fraction_that_a_float_would_round_is_kept_as_text():
    assert parse("[0.1, 12.50, 1e3, 9007199254740993, 9007199254740993.5]", "f") == [
        0.1,
        12.5,
        1000.0,
        9007199254740993,
        "9007199254740993.5",
    ]


def test_error_text_is_escaped_and_cut():
    assert jsondata.printable("a\x00b\ud800é") == "a\\x00b\\ud800é"
    assert jsondata.printable("x" * 50, 5) == "xxxx…"


def test_the_blank_graph_has_the_checksum_that_the_format_gives_it():
    expected = "4b0d6cee5ee65e251cf14701c22df7877828d45ddc1304c2e631cf34ce1a1401"

    assert jsondata.checksum(blank_graph()) == expected


@pytest.mark.parametrize("name", ["paid\n", "Paid", "", "@engine", "a" * 192, "\x00", None, b"a"])
def test_a_malformed_key_is_refused(name):
    with refused("invalid_event_key"):
        check_event_key(name)
    with refused("invalid_definition_key"):
        check_definition_key(name)


def test_well_formed_keys_pass():
    check_event_key("order.paid_2")
    check_definition_key("2fa.check-in")
