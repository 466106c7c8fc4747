"""Every public method of the Python interface has a route, or a reason to have none."""

from pathlib import Path

from benchmarks.operations import coverage, tables
from stepwell.web import api as routes

WITHOUT_ROUTE = {
    **dict.fromkeys(tables.REGISTRATIONS, "registers the host's code in this process"),
    **dict.fromkeys(("asgi", "close", "migrate", "sweep"), "is for whoever runs the process"),
    **dict.fromkeys(("metrics", "metrics_collector"), "is served at /metrics"),
    **dict.fromkeys(("tokens.create", "tokens.link"), "would let a caller act as any user"),
    "for_owner": "is what an owner's token does",
    "instances.wait": "would hold a thread, so its route looks repeatedly instead",
}


def test_every_method_is_called_by_a_route(wf):
    files = Path(routes.__file__).parent.rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)

    def is_called(method):
        return f"{method}(" in source if "." in method else f"wf.{method}(" in source

    methods = set(coverage.methods(wf))
    assert {each for each in methods if not is_called(each)} == methods & WITHOUT_ROUTE.keys()
