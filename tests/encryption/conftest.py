import pytest

from tests.webhooks_out.receiver import Receiver

from .office import Office


@pytest.fixture(autouse=True)
def _no_key(monkeypatch, _no_outside_settings):
    monkeypatch.delenv("STEPWELL_SECRET_KEY")


@pytest.fixture
def receiver():
    receiver = Receiver("127.0.0.1")
    receiver.origin = receiver.url.removesuffix("/hook")
    yield receiver
    receiver.close()


@pytest.fixture
def process():
    """Gives the application as one more process would have it, with its own settings."""
    made = []

    def process(url, key=None, **settings):
        made.append(Office(url, secret_key=key, **settings))
        return made[-1]

    yield process
    for office in made:
        office.wf.close()
