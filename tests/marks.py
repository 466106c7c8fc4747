"""Marks that say what a test needs, and `--quick`, which runs the tests that need nothing.

A test gets them from its path, its database, and what it and its fixtures use. So only one that
starts workers by some means of its own has to be marked by hand.
"""

import inspect
from collections import Counter
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test

from tests.fleet.processes import LocalProcess
from tests.support.servers import Server

NEEDS = {
    "chaos": "a chaos run or a simulation",
    "deploy": "deploy tools, or a built package",
    "browser": "Chromium",
    "fleet": "workers, beat or another long-running process",
    "server": "PostgreSQL, Redis, RabbitMQ or PgBouncer",
    "slow": "much CPU, for fuzzing, huge inputs or a new Python process",
}
_BY_PATH = {
    "chaos/*": "chaos",
    "proof/test_simulation.py": "chaos",
    "deploy/*": "deploy",
    "console/*": "browser",
    "limits/*": "slow",
    "upgrades/test_in_flight.py": "slow",
    "upkeep/test_copies.py": "slow",
    "*/test_fuzz.py": "slow",
}
_SERVERS = {"postgres", "redis", "rabbitmq", "pgbouncer"}  # as the values of parameters
_BY_USE = {
    "tests.support.servers.Server": "server",
    "tests.fleet.fleet.Fleet": "fleet",
    "tests.fleet.processes.LocalProcess": "fleet",
    "tests.cli.support.Running": "fleet",
    "tests.approval_links.chromium.open_chromium": "browser",
}
_ROOT = Path(__file__).parent
_LEFT_OUT = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=f"leave out: {', '.join(NEEDS)}")


def pytest_configure(config):
    for name, need in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: needs {need}")


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        for name in _needs_of(item):
            item.add_marker(name)
    if config.getoption("quick"):
        first = {item: next(filter(item.get_closest_marker, NEEDS), None) for item in items}
        items[:] = [item for item, need in first.items() if need is None]
        config.hook.pytest_deselected(items=[item for item, need in first.items() if need])
        config.stash[_LEFT_OUT] = dict(Counter(filter(None, first.values())))
        getattr(config, "workeroutput", {})["left_out"] = config.stash[_LEFT_OUT]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist, only the workers collect."""
    if left_out := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[_LEFT_OUT] = left_out


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(_LEFT_OUT, None):
        terminalreporter.section(f"{sum(left_out.values())} tests left out; `make test` runs them")
        for name in filter(left_out.get, NEEDS):
            terminalreporter.line(f"{left_out[name]:6}  -m {name:8} need {NEEDS[name]}")


@pytest.fixture(scope="session", autouse=True)
def _no_servers_when_quick(request):
    def refuse(self, *_, **__):
        pytest.fail(f"--quick starts no {type(self).__name__}; mark the test `server` or `fleet`")

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("quick"):
            patch.setattr(Server, "__init__", refuse)
            patch.setattr(LocalProcess, "__init__", refuse)
        yield


def _needs_of(item):
    path = item.path.relative_to(_ROOT).as_posix()
    needs = {need for pattern, need in _BY_PATH.items() if fnmatch(path, pattern)}
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(each, str) and each in _SERVERS for each in parameters):
        needs.add("server")
    if is_hypothesis_test(item.function):
        needs.add("slow")
    fixtures = [each.func for defs in item._fixtureinfo.name2fixturedefs.values() for each in defs]
    for function in (item.function, *fixtures):
        if function.__module__ != __name__:
            needs |= _needs_through(function)
    return needs - {None}


@cache
def _needs_through(start):
    """Follows the names in a function to the suite's other functions and classes."""
    seen, waiting = set(), [start]
    while waiting:
        if (each := inspect.unwrap(waiting.pop())) not in seen:
            seen.add(each)
            waiting += _used_by(each)
    needs = {_BY_USE.get(f"{each.__module__}.{each.__qualname__}") for each in seen}
    return needs | {"slow" for each in seen if inspect.isfunction(each) and _starts_python(each)}


def _starts_python(function):
    names = set(_names_in(function.__code__))
    return "subprocess" in names and not names.isdisjoint({"executable", "STEPWELL"})


@cache
def _used_by(thing):
    if inspect.isclass(thing):
        found = [*thing.__bases__, vars(thing).get("__init__")]
    else:
        found = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
    return [
        each
        for each in found
        if (inspect.isfunction(each) or inspect.isclass(each))
        and each.__module__.startswith("tests.")
    ]


def _names_in(code):
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)
