import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.cli.conftest import _own_folder, cli  # noqa: F401

PAGE = (Path(__file__).parents[2] / "docs/dry-runs.md").read_text(encoding="utf-8")


def test_the_examples_run_and_the_commands_print_what_is_shown(cli, monkeypatch):  # noqa: F811
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(wf=names["wf"]))
    monkeypatch.setenv("STEPWELL_APP", "shop:wf")
    Path("purchase.json").write_text(json.dumps(names["purchase"]))

    sessions = re.findall(r"```console\n\$ stepwell (.*?)\n(.*?)```", PAGE, re.DOTALL)
    assert len(sessions) == 2
    for line, shown in sessions:
        result = cli(*shlex.split(line))
        assert (result.status, result.out) == (0, shown)
        assert cli(*shlex.split(line), "--json").json
    refused = cli("dry-run", "purchase.json", "--input", "[1]")
    assert (refused.status, refused.lines[0]) == (1, "It would not start: the input is invalid.")
    names["wf"].close()
