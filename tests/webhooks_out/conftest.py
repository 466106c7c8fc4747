import socket

import pytest

from stepwell.workflows.features.delivery import attempts
from tests.engine.conftest import harness, host, make  # noqa: F401
from tests.support.graphs import graph, node, publish
from tests.webhooks_out.receiver import Receiver


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only host names that resolve, each to a list of addresses. No resolver is asked."""
    known, real = {}, socket.getaddrinfo

    def resolve(name, port, family=0, type=0, proto=0, flags=0):
        addresses = known.get(name, [name])
        return [
            found
            for address in (addresses() if callable(addresses) else addresses)
            for found in real(address, port, family, type, proto, socket.AI_NUMERICHOST)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return known


@pytest.fixture(autouse=True)
def reachable(monkeypatch):
    """The tests' own sockets. Nothing else can be connected to, even if the guard were broken."""
    own, real = set(), socket.socket.connect

    def connect(self, address):
        if address not in own:
            pytest.fail(f"{address} is not a server of this test")
        real(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect)
    return own


@pytest.fixture(autouse=True)
def never_slow(monkeypatch):
    """Else a busy machine would make endpoints rest."""
    monkeypatch.setattr(attempts, "SLOW", 3600)


@pytest.fixture
def serve(reachable):
    started = []

    def serve(address="127.0.0.1", **options):
        started.append(Receiver(address, **options))
        reachable.add(started[-1].server_address)
        return started[-1]

    yield serve
    for receiver in started:
        receiver.close()


@pytest.fixture
def receiver(serve):
    return serve()


@pytest.fixture
def settings():
    return {}


@pytest.fixture
def wf(make, settings):  # noqa: F811
    return make(**{"allowed_networks": ["127.0.0.1/32"], "jitter": 0} | settings)


def announcing(trigger=None, **config):
    tell = node("tell", "webhook", {"endpoint": "erp", "event": "order.paid"} | config)
    return graph([tell], ["start tell", "tell queued done"], trigger=trigger)


@pytest.fixture
def endpoint(wf, harness, receiver):  # noqa: F811
    return wf.endpoints.create("erp", receiver.url)


@pytest.fixture
def run(wf, harness):  # noqa: F811
    """Runs a graph with one webhook node, and gives the instance."""
    publish(wf, "announce", announcing())

    def run(key="announce", **options):
        started = wf.start(key, **options)
        harness.drain()
        return wf.instances.get(started.id)

    return run
