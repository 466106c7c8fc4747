import re
from pathlib import Path

import pytest

from stepwell import Workflows
from tests.approvals.office import asking, people, refused, stage
from tests.support.graphs import chain, node


@pytest.fixture
def app():
    wf = Workflows()
    wf.approval_preset("spend", stages=[{"name": "Team"}, {}])
    yield wf
    wf.close()


def test_a_faulty_config_is_reported_with_its_code(app):
    two = [people("ada"), people("bob")]
    for config, code in [
        ({}, "invalid_config"),
        ({"approvers": []}, "invalid_config"),
        ({"approvers": two}, "invalid_config"),
        ({"approvers": [{"kind": "user"}]}, "invalid_config"),
        (stage("ada", rule="most"), "invalid_config"),
        (stage("ada", quorum=0), "invalid_config"),
        (stage("ada", expires_in="soon"), "invalid_config"),
        (stage("ada", stages=[stage("bob")]), "invalid_config"),
        ({"stages": [stage("ada")] * 21}, "invalid_config"),
        ({"stages": [stage("ada")], "rule": "unanimous"}, "invalid_config"),
        ({"preset": "spend"}, "invalid_config"),
        ({"preset": "spend", "approvers": two[:1]}, "invalid_config"),
        (stage("ada bob", preset="spend"), "invalid_config"),
        ({"preset": "spent", "approvers": two}, "unknown_approval_preset"),
        (stage("@finance"), "roles_unavailable"),
        (stage("7", exclude=[{"kind": "user", "id": 7}]), "approvers_excluded"),
        ({"preset": "spend", "approvers": two, "exclude": two[1]}, "approvers_excluded"),
    ]:
        assert [each.code for each in app.validate(asking(config)).errors] == [code], config


def test_only_an_approval_can_be_reassigned(app):
    level = {"after": "P1D", "actions": [{"type": "reassign", "to": people("boss")}]}
    assert app.validate(asking(stage("ada"), [level])).valid
    (fault,) = app.validate(chain(node("w", "wait", {"event": "a.b"}, escalations=[level]))).errors
    assert "only to approval" in fault.message


def test_a_faulty_preset_is_refused_when_it_is_registered(app):
    for stages in ([], "Team", [{"rule": "most"}], [stage("ada")]):
        with refused("invalid_approval_preset"):
            app.approval_preset("other", stages=stages)
    with refused("approval_preset_taken"):
        app.approval_preset("spend", stages=[{}])


def test_the_manuals_examples_run():
    page = (Path(__file__).resolve().parents[2] / "docs/approvals.md").read_text(encoding="utf-8")
    names = {"__name__": "example"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    names["wf"].close()
