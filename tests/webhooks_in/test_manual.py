"""The page's examples run, and it names every code."""

import re

from tests import test_docs

PAGE = "webhooks-in.md"


def test_the_examples_run_in_order():
    test_docs.test_a_pages_examples_run_in_order(PAGE)


def test_every_code_is_listed():
    files = (test_docs.ROOT / "workflows/features/webhooks_in").glob("*.py")
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    codes = set(re.findall(r'StepwellError\(\s*"([a-z_]+)"', source))

    assert len(codes) > 10
    assert {code for code in codes if f"`{code}`" not in test_docs.PAGES[PAGE]} == set()
