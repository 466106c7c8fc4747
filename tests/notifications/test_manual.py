import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/notifications.md").read_text(encoding="utf-8")


def test_the_pages_examples_run_in_order():
    names = {"__name__": "example"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    names["wf"].close()


def test_the_page_names_every_code():
    files = [
        *ROOT.glob("workflows/features/notifications/*.py"),
        ROOT / "src/stepwell/api/notifications.py",
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    codes = set(re.findall(r'(?:StepwellError|refused)\(\s*"([a-z_]+)"', source))
    assert {code for code in codes if f"{code}`" not in PAGE} == set()
