from stepwell.cli import details
from tests.cli.conftest import _own_folder, cli, wf  # noqa: F401
from tests.support.graphs import chain, node, publish

from .support import fanning


def test_results_pages_and_show_lists_the_latest_children(cli, wf, monkeypatch):  # noqa: F811
    publish(wf, "child", chain(node("pack", "shop.pack")))
    publish(wf, "parent", fanning(items=["a", "b", "c"], concurrency=1, on_failure="continue"))
    wf.troubles.append("out of tape")
    run = wf.start("parent").id
    first, second, third = (each.instance_id for each in wf.instances.results(run))

    page = cli("results", run, "fan", "--limit", 2)
    assert page.lines == [
        "INDEX ITEM STATUS CHILD RESULT",
        f'0 "a" failed {first} jammed: out of tape',
        f'1 "b" completed {second}',
    ]
    assert page.err == "There are more: add --after 1\n"
    assert [each["instance_id"] for each in cli("results", run, "--after", 1, "--json").json] == [
        third
    ]
    assert cli("results", run, "--status", "running").lines == ["No items."]
    assert "has begun no map or parallel step at done" in cli("results", run, "done").err

    monkeypatch.setattr(details, "_CHILDREN_SHOWN", 1)
    shown = cli("show", run).out
    assert (second in shown, third in shown, f"--parent {run}" in shown) == (False, True, True)
