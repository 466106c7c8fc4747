import re
import shlex
from pathlib import Path

from tests.cli.conftest import _own_folder, cli  # noqa: F401

PAGE = (Path(__file__).parents[2] / "docs/repair.md").read_text(encoding="utf-8")


def test_the_examples_and_commands_run(cli):  # noqa: F811
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    names["wf"].close()
    lines = re.findall(r"^stepwell (.*)", PAGE, re.MULTILINE)
    results = [cli(*shlex.split(line)) for line in lines]
    assert [(each.status, each.err) for each in results] == [(0, "")] * 3
