from datetime import UTC, datetime

import pytest
from sqlalchemy import create_engine, make_url

from stepwell import Field, Workflows
from stepwell.testing import Harness
from tests.engine.models import Base

MONDAY = datetime(2027, 1, 4, 9, 0, tzinfo=UTC)

# The mode decides who runs the next visit and when, and whether its state is read back first. So it
# matters to what one visit hands to another, to what happens between two, and to a caller's commit.
every_dispatch = pytest.mark.parametrize("dispatch", ["run_on", "broker", "inline"])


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


@pytest.fixture
def dispatch():
    return "run_on"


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
