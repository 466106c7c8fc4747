"""The manual's Python examples run, and it names every setting and error code."""

import re
from pathlib import Path

import pytest

from stepwell import Workflows
from stepwell.workflows.engine.background.lifecycle import NAMES
from stepwell.workflows.engine.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize(
    "page",
    [
        "python.md",
        "http-api.md",
        "host-steps.md",
        "subjects.md",
        "people.md",
        "sign-in.md",
        "secrets.md",
    ],
)
def test_a_pages_examples_run_in_order(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    assert "assert " in code
    names = {"__name__": "example"}
    exec(compile(code, page, "exec"), names)
    for value in names.values():
        if isinstance(value, Workflows):
            value.close()


def test_every_setting_is_listed_with_its_default():
    rows = dict(
        re.findall(r"^\| `([A-Z_]+[A-Z])` \| ([^|]+) \|", PAGES["settings.md"], re.MULTILINE)
    )
    limits = set(re.findall(r"\| `([A-Z_]+)` \| [^|]+ \|$", PAGES["limits.md"], re.MULTILINE))
    assert rows.keys() | limits - {"STEPWELL_"} == {"APP", *map(str.upper, Settings.model_fields)}
    for name in rows.keys() - {"APP"}:  # tests/limits holds the others to their values
        field = Settings.model_fields[name.lower()]
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        assert default is None or rows[name].strip("`").lower() == str(default).lower()


def test_every_code_that_the_engine_gives_is_listed():
    files = [
        path
        for folder in ("workflows", "tasks", "src/stepwell/api", "src/stepwell/testing")
        for path in (ROOT / folder).rglob("*.py")
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    codes = set(re.findall(r'(?:StepwellError|Failure|Fail)\(\s*"([a-z_]+)"', source))
    assert len(codes) > 30
    assert {code for code in codes if f"`{code}" not in "".join(PAGES.values())} == set()


def test_every_lifecycle_event_is_listed():
    assert [name for name in NAMES if f"`{name}`" not in PAGES["python.md"]] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?:docs/)?([\w-]+\.md)?(?:#([\w-]+))?\)", PAGES[page]):
        headings = re.findall(r"^#+ (.*)", PAGES[target or page], re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
