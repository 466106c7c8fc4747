from datetime import UTC, datetime

import pytest
from sqlalchemy import create_engine, make_url

from stepwell import Field, Workflows
from stepwell.testing import Harness
from tests.engine.models import Base

MONDAY = datetime(2027, 1, 4, 9, 0, tzinfo=UTC)


@pytest.fixture
def make(database_url):
    """Makes a `Workflows` on the test's database, with a kept subject type and two steps."""
    made = []

    def make(**settings):
        wf = Workflows(database_url=database_url, **settings)
        fields = {
            "state": Field("enum", options=["new", "done"], writable=True),
            "total": "decimal",
            "due": Field("date", writable=True),
            "twin": "string",
        }
        wf.subject("ticket", fields=fields)
        wf.step("t.nothing")(lambda ctx: None)
        wf.step("t.echo")(lambda ctx: ctx.config)
        made.append(wf)
        return wf

    yield make
    for wf in made:
        wf.close()


@pytest.fixture(params=["run_on", "broker", "inline"])
def dispatch(request):
    """A module that steers each message itself overrides this."""
    return request.param


@pytest.fixture
def wf(make, dispatch):
    return make(dispatch=dispatch)


@pytest.fixture
def harness(wf):
    with Harness(wf, now=MONDAY) as harness:
        yield harness


@pytest.fixture
def host(database_url):
    """The application's own engine on the same database, with its tables."""
    url = make_url(database_url)
    if url.drivername == "postgresql":
        engine = create_engine(url.set(drivername="postgresql+psycopg"))
    else:
        engine = create_engine(url, connect_args={"timeout": 30})
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()
