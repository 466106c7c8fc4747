"""No argument of a public call is too large to refuse: quoting it must not hang or raise."""

import inspect
import signal
from contextlib import contextmanager, suppress

import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session
from sqlalchemy.pool import NullPool

from stepwell import StepwellError
from stepwell.api.filters import Filters
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY
from tests.test_tenancy import CALLER, choices, furnish, public_calls, url, wf

from .support import doubled, refusal

__all__ = ["url", "wf"]

WILD = {"shared": doubled(60), "huge": 10**5000}
KEYWORDS = {"filters": [*Filters.__annotations__], "options": ["status", "user", "reason"]}


class Endless(BaseException):
    pass


@contextmanager
def processor_time(seconds):
    def stop(*_):
        raise Endless

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.mark.parametrize("kind", WILD)
def test_every_argument_of_every_call_is_refused_or_taken(wf, url, kind):
    faults, tried = [], 0
    engine = create_engine(wf.database_url, poolclass=NullPool)
    with Harness(wf, MONDAY) as harness:
        pools = choices(furnish(wf, harness, CALLER, "text", url), url)
        for name, call in public_calls(wf.for_owner(CALLER)).items():
            parameters = inspect.signature(call).parameters
            needed = {
                key: pools[key][0]
                for key, parameter in parameters.items()
                if key in pools and parameter.default is parameter.empty
            }
            for key in (each for one in parameters for each in KEYWORDS.get(one, [one])):
                tried += 1
                # Never committed, so that a call that is taken leaves the others their rows.
                with Session(engine) as session:
                    joined = {"session": session} if "session" in parameters else {}
                    try:
                        with processor_time(2), suppress(StepwellError):
                            call(**needed | joined | {key: WILD[kind]})
                    except (Exception, Endless) as error:
                        faults.append(f"{name}({key}=): {type(error).__name__}")
    assert faults == []
    assert tried > 400


@pytest.mark.parametrize("kind", WILD)
def test_the_refusal_names_the_argument(wf, kind):
    wild, instances = WILD[kind], wf.instances
    assert "limit must be from 1 to 10000" in refusal(instances.list, limit=wild)
    assert "there is no status a value of type" in refusal(instances.list, status=wild)
    assert "reason must be text" in refusal(instances.cancel, "any", reason=wild)
    assert "timeout must be seconds" in refusal(instances.wait, "any", timeout=wild)
