"""A step type that is registered in one place is known everywhere."""

import pytest
from jsonschema import Draft202012Validator

from tests.support.graphs import graph, node
from tests.support.stamp import Stamp


@pytest.fixture(autouse=True)
def _registered(wf):
    wf.runtime.catalogue.add(Stamp())


def stamping(outcome="stamped", **config):
    return graph([node("mark", "test.stamp", config)], ["start mark", f"mark {outcome} done"])


def test_validation_knows_its_config_and_outcomes(wf):
    def faults(flow):
        return [issue.code for issue in wf.validate(flow).errors]

    assert faults(stamping(word="paid")) == []
    assert faults(stamping(word=7)) == ["invalid_config"]
    assert "unknown_outcome" in faults(stamping("next", word="paid"))


def test_a_picture_has_its_summary_and_symbol(wf):
    lines = wf.draw(stamping(word="paid")).splitlines()

    (box,) = (line for line in lines if "stamp it paid" in line)
    assert box.strip().startswith("n_mark{")


def test_the_editor_schema_has_its_config_and_help(wf):
    editor = Draft202012Validator(wf.schema.editor())

    assert editor.is_valid(stamping(word="paid"))
    assert not editor.is_valid(stamping(ward="paid"))
    assert "What the stamp says." in str(editor.schema)


def test_a_dry_run_runs_it(wf):
    visit = wf.dry_run(stamping(word="paid")).path[1]

    assert (visit.outcome, visit.output) == ("stamped", {"imprint": "PAID"})


def test_the_api_gives_all_that_the_console_shows(api):
    (entry,) = (each for each in api.ok("GET /catalogue")["types"] if each["key"] == "test.stamp")
    asked = {"nodes": [{"type": "test.stamp", "config": {"word": "paid"}}]}
    (facts,) = api.ok("POST /outcomes", asked)

    for told in (entry, facts):
        assert (told["label"], told["group"], told["icon"]) == ("Stamp", "logic", "tag")
        assert told["output_schema"]["properties"] == {"imprint": {"type": "string"}}
    assert entry["config_help"] == {"word": "What the stamp says."}
    assert facts["summary"] == ["stamp it paid"]
