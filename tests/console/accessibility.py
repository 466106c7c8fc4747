"""Running axe on a page."""

from tests.fleet.fleet import ROOT

AXE = ROOT / "console/node_modules/axe-core/axe.min.js"


def assert_accessible(page, schemes=("light", "dark")):
    """Fails on what axe calls serious or critical. Only contrast is checked after the first."""
    assert AXE.exists(), "axe is not installed; run `make lint`"
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())  # a script tag would break the page's policy
    options = {"resultTypes": ["violations"], "preload": False}
    for scheme in schemes:
        page.emulate_media(color_scheme=scheme)
        violations = page.evaluate("async (o) => (await axe.run(o)).violations", options)
        serious = [
            f"{each['id']} at {node['target']}: {node['failureSummary']}"
            for each in violations
            if each["impact"] in ("serious", "critical")
            for node in each["nodes"]
        ]
        assert not serious, f"In {scheme}:\n" + "\n".join(serious)
        options["runOnly"] = ["color-contrast", "link-in-text-block"]
    page.emulate_media(color_scheme="light")
