"""The pytest plugin. Every pytest run loads it, so stepwell is imported only inside fixtures."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

    from .harness import Harness
    from .recorder import Recorder

_OPTIONS = ("app", "flows", "now", "database_url", "raise_errors", "deliver")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("stepwell_app", "Your Workflows object, as module:name. By default STEPWELL_APP.")
    parser.addini("stepwell_flows", "Files and folders to publish for each test.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    keywords = ", ".join(f"{name}=" for name in _OPTIONS)
    config.addinivalue_line("markers", f"stepwell({keywords}): set up this test's harness.")


@pytest.fixture(autouse=True)
def _stepwell_first(request: pytest.FixtureRequest) -> None:
    """A fixture that ran before the harness would reach the application's real database."""
    if "stepwell_app" in request.fixturenames or request.node.get_closest_marker("stepwell"):
        request.getfixturevalue("stepwell_harness")


@pytest.fixture
def stepwell_app(request: pytest.FixtureRequest) -> Workflows:
    """The application's Workflows, from the ini option stepwell_app or from STEPWELL_APP."""
    from stepwell.api.loading import import_from, load_app
    from stepwell.workflows.language.errors import StepwellError

    name = (
        _options(request).get("app")
        or request.config.getini("stepwell_app")
        or os.environ.get("STEPWELL_APP")
    )
    if not name:
        pytest.fail(
            "stepwell does not know your application: set `stepwell_app = module:wf` in pytest's"
            " configuration, set STEPWELL_APP, or define a stepwell_app fixture",
            pytrace=False,
        )
    import_from(request.config.rootpath)
    try:
        return load_app(name)
    except StepwellError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture
def stepwell_now(stepwell_app: Workflows) -> datetime:
    """When a test begins: Monday 7 January 2030, at 09:00 in the application's time zone."""
    from zoneinfo import ZoneInfo

    return datetime(2030, 1, 7, 9, tzinfo=ZoneInfo(stepwell_app.settings.timezone))


@pytest.fixture
def stepwell_database_url() -> str | None:
    """Override this to test on a database of your own. By default each test gets a SQLite file."""
    return None


@pytest.fixture(scope="session")
def _stepwell_migrated(tmp_path_factory: pytest.TempPathFactory) -> Path:
    from .databases import migrated_file

    return migrated_file(tmp_path_factory.mktemp("stepwell"))


@pytest.fixture
def stepwell_harness(
    request: pytest.FixtureRequest,
    stepwell_app: Workflows,
    stepwell_now: datetime,
    stepwell_database_url: str | None,
) -> Iterator[Harness]:
    """The real engine on an empty database and a virtual clock. It sends nothing."""
    from stepwell.workflows.language.errors import StepwellError

    from . import databases
    from .harness import Harness

    options = _options(request)
    database: AbstractContextManager[str | None]
    with ExitStack() as undo:
        try:
            if own := options.get("database_url", stepwell_database_url):
                database = databases.borrowed(stepwell_app, own)
            elif stepwell_app.django:
                request.getfixturevalue("db")  # pytest-django's
                database = nullcontext(None)
            else:
                database = databases.copy_of(request.getfixturevalue("_stepwell_migrated"))
            harness = Harness(
                stepwell_app,
                options.get("now", stepwell_now),
                database_url=undo.enter_context(database),
                raise_errors=options.get("raise_errors", True),
                deliver=options.get("deliver", False),
            )
            undo.enter_context(harness)
            for source in _flows(request.config, options):
                harness.sync(source)
        except StepwellError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        yield harness


@pytest.fixture
def stepwell_recorder(stepwell_harness: Harness) -> Iterator[Recorder]:
    """Records the application's writes without running them. Reads go to the harness's database."""
    from .recorder import Recorder

    with Recorder(stepwell_harness.wf) as recorder:
        yield recorder


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The keywords of the test's markers. One on the test overrides its class's and module's."""
    from stepwell.workflows.language.errors import did_you_mean

    options: dict[str, Any] = {}
    for marker in request.node.iter_markers("stepwell"):
        for name in [*marker.args, *(marker.kwargs.keys() - set(_OPTIONS))]:
            hint = did_you_mean(name, _OPTIONS) or f"; its keywords are {', '.join(_OPTIONS)}"
            pytest.fail(f'the stepwell marker takes no "{name}"{hint}', pytrace=False)
        options = {**marker.kwargs, **options}
    return options


def _flows(config: pytest.Config, options: dict[str, Any]) -> list[Any]:
    given = options.get("flows", config.getini("stepwell_flows")) or []
    sources = given if isinstance(given, list | tuple) else [given]
    return [config.rootpath / each if isinstance(each, str | Path) else each for each in sources]
