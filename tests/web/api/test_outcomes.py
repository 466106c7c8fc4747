"""What the canvas is told of each node."""

import pytest

CASES = {"cases": [{"outcome": "big"}, {"outcome": ""}], "default": "small"}


def describe(api, type, config=None):
    (facts,) = api.ok("POST /outcomes", {"nodes": [{"type": type, "config": config}]})
    return facts


def test_outcomes_follow_the_config(api):
    def outcomes(type, config=None):
        found = describe(api, type, config)["outcomes"]
        return found and " ".join(each["name"] + "?" * each["optional"] for each in found)

    assert outcomes("wait", []) == "received error?"
    assert outcomes("wait", {"condition": {}, "timeout": "P1D"}) == "met timed_out error?"
    assert outcomes("approval") == "approved rejected expired cancelled? error?"
    assert outcomes("branch", CASES) == "big small"
    assert outcomes("end") == []
    assert outcomes("branch") is outcomes("no.such_type") is None
    assert describe(api, "wait", {"event": "paid"})["summary"] == ["wait for paid"]


@pytest.mark.parametrize("junk", [None, -1.5, "x", [[]], {"a": {}}])
def test_any_config_gets_an_answer(api, junk):
    nodes = [
        {"type": each["key"], "config": dict.fromkeys(each["config_schema"]["properties"], junk)}
        for each in api.ok("GET /catalogue")["types"]
        if "properties" in each["config_schema"]
    ]
    assert len(api.ok("POST /outcomes", {"nodes": nodes})) == len(nodes) > 15


def test_a_forms_output_names_its_questions(api):
    def questions(config):
        output = describe(api, "stepwell.form", config)["output_schema"]
        return list(output["properties"]["data"]["properties"])

    assert questions({"schema": {"properties": {"kg": {}, "carrier": {}}}}) == ["kg", "carrier"]
    assert questions({"form": "unheard_of"}) == questions({}) == []
