"""Fleets for tests: one that runs already and is shared, or a new one to do harm to."""

from contextlib import ExitStack, closing

import pytest
from pytest_celery import CeleryTestBroker, CeleryWorkerCluster

from tests.support.rabbitmq import RabbitMQ

from .fleet import Fleet
from .processes import LocalBroker

_FLEETS = pytest.StashKey[list]()


@pytest.fixture(params=["postgres", "sqlite"])
def server(request):
    """The PostgreSQL server, or None for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture(scope="package")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def new_fleet(request, tmp_path):
    """Makes a fleet with no process yet."""
    with ExitStack() as stack:

        def make(postgres, **options):
            fleet = Fleet(tmp_path, postgres=postgres, **options)
            request.node.stash.setdefault(_FLEETS, []).append(fleet)
            return stack.enter_context(closing(fleet))

        yield make


@pytest.fixture(scope="package")
def _running(tmp_path_factory):
    fleets = {}
    with ExitStack() as stack:

        def get(postgres):
            if postgres not in fleets:
                fleet = Fleet(tmp_path_factory.mktemp("fleet"), postgres=postgres)
                stack.enter_context(closing(fleet))
                fleet.shared_worker = fleet.staff("-c2")
                fleets[postgres] = fleet
            return fleets[postgres]

        yield get


@pytest.fixture
def fleet(request, server, _running):
    """Beat and a prefork worker of two processes."""
    fleet = _running(server)
    request.node.stash.setdefault(_FLEETS, []).append(fleet)
    return fleet


@pytest.fixture
def celery_broker(fleet):
    return CeleryTestBroker(LocalBroker(fleet.broker_url))


@pytest.fixture
def celery_backend_cluster():
    return None


@pytest.fixture
def celery_worker_cluster(fleet):
    return CeleryWorkerCluster(fleet.shared_worker)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        report.sections += [("fleet", fleet.logs()) for fleet in item.stash.get(_FLEETS, [])]
    return report
