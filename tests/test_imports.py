"""What a process loads before it has used any feature, and which modules need one another."""

import json
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

SLOW = {
    *("alembic", "apprise", "croniter", "django.db", "fastapi", "flower", "holidays", "httpx"),
    *("jsonschema", "liquid", "prometheus_client", "psycopg", "redis", "starlette"),
}

REPORT = """
import gc, json, sys
from stepwell.cli import main
status = main(sys.argv[1:])
print(json.dumps([status, gc.isenabled(), gc.get_freeze_count(), list(sys.modules)]))
"""


def test_a_command_loads_no_feature_that_it_does_not_use(sqlite_url, monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", sqlite_url)
    printed = subprocess.check_output([sys.executable, "-c", REPORT, "list"], text=True)
    status, collecting, frozen, modules = json.loads(printed.splitlines()[-1])
    assert (status, collecting) == (0, True)
    assert frozen > 50_000
    assert "stepwell.api.workflows" in modules
    assert not SLOW.intersection(modules)


def test_no_modules_import_each_other_in_a_circle():
    """Imports in functions and for types count too. Only `wf.asgi()` passes itself down a layer."""
    graph = grimp.build_graph("stepwell", cache_dir=None)
    graph.remove_import(importer="stepwell.api.workflows", imported="stepwell.web.app")
    modules = graph.find_descendants("stepwell")
    assert len(modules) > 400
    needs = {each: graph.find_modules_directly_imported_by(each) for each in modules}
    TopologicalSorter(needs).prepare()  # raises, naming the circle
