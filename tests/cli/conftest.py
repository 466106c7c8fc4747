import json
import sys
from types import ModuleType
from typing import NamedTuple

import pytest

from stepwell import Field, Workflows
from stepwell.cli import main
from tests.cli.support import Running


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [" ".join(line.split()) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def _own_folder(monkeypatch, tmp_path):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("FLOWER_BASIC_AUTH", "FLOWER_ADDRESS", "FLOWER_PORT", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process."""

    def run(*arguments):
        capfd.readouterr()
        return Result(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run


@pytest.fixture
def background(tmp_path):
    started = []

    def start(*arguments, **settings):
        started.append(Running(arguments, tmp_path / f"{len(started)}.log", settings))
        return started[-1]

    yield start
    for running in started:
        running.close()


@pytest.fixture
def wf(monkeypatch, request):
    """The app that STEPWELL_APP names. Steps run in the command that makes them ready."""
    wanted = "database_url" if "database_url" in request.fixturenames else "sqlite_url"
    wf = Workflows(database_url=request.getfixturevalue(wanted), dispatch="inline")
    wf.subject("order", fields={"total": Field("decimal")})
    wf.troubles = []

    @wf.step("shop.pack")
    def pack(ctx):
        print("packing")
        return ctx.fail("jammed", wf.troubles.pop()) if wf.troubles else {"boxes": 2}

    module = ModuleType("shop_under_test")
    module.wf = wf
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setenv("STEPWELL_APP", "shop_under_test:wf")
    yield wf
    wf.close()
