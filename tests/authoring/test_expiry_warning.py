import pytest

from tests.support.graphs import graph, node

ADA = [{"kind": "user", "id": "ada"}]
WORKDAY = {"amount": 1, "unit": "business_days"}


@pytest.mark.parametrize(
    ("expires_in", "delays", "cut_off"),
    [
        ("P2D", ["P3D", "P1D"], [1]),
        ("PT60M", ["PT61M"], [1]),
        ("P3D", ["P2D", "P2D"], [2]),
        ("P3D", ["P2D"], []),
        ("P1D", ["PT24H30M"], []),  # a day may last 25 hours
        ("P29D", ["P1M"], []),
        (WORKDAY, ["P2D"], []),
    ],
)
def test_an_escalation_that_the_expiry_always_cuts_off_is_a_warning(
    wf, expires_in, delays, cut_off
):
    levels = [{"after": each, "actions": [{"type": "reassign", "to": ADA}]} for each in delays]
    ask = node("ask", "approval", {"approvers": ADA, "expires_in": expires_in}, escalations=levels)
    edges = ["start ask", "ask approved done", "ask rejected done", "ask expired done"]

    report = wf.validate(graph([ask], edges))

    assert [(each.code, each.severity, each.params["level"]) for each in report.issues] == [
        ("escalation_after_expiry", "warning", level) for level in cut_off
    ]
