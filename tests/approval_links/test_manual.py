import re
from pathlib import Path

from stepwell.web.approval_notices import REFUSED

PAGE = (Path(__file__).parents[2] / "docs/approval-links.md").read_text(encoding="utf-8")


def test_the_manuals_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {"__name__": "example"}
    exec(compile(code, "approval-links.md", "exec"), names)
    names["wf"].close()


def test_the_manual_lists_every_refusal_with_its_status():
    listed = re.findall(r"^\| (\d{3}) \| `(\w+)` \|", PAGE, re.MULTILINE)
    assert sorted(listed) == sorted((str(each.status), code) for code, each in REFUSED.items())
