"""Every public method of the Python interface has a route, or a reason to have none."""

import socket
from contextlib import closing
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import reduce, wraps
from inspect import ismethod

import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.support.graphs import chain, template
from tests.web.route_table import APP_WIDE, BY_ROLE, under
from tests.web.tenant import Tenant

from .support import HOURLY, Client

REGISTRATIONS = """
    allow_step allow_task approval_preset approval_weight authenticate authorize calendar channel
    chat_channel email_channel form lifecycle notification on owner owner_context roles roles_of
    secret step subject users verifier webhook webhook_events metrics_collector
""".split()  # noqa: SIM905
WITHOUT_ROUTE = {
    **dict.fromkeys(REGISTRATIONS, "registers the host's code in this process"),
    **dict.fromkeys(("asgi", "close", "migrate", "sweep"), "is for whoever runs the process"),
    **dict.fromkeys(("encrypt_secrets", "withdraw_links"), "is for whoever holds the key"),
    "tokens.confirm": "answers the doctor, once, after an upgrade",
    **dict.fromkeys(("metrics", "metrics_collector"), "is served at /metrics"),
    **dict.fromkeys(("tokens.create", "tokens.link"), "would let a caller act as any user"),
    "instances.wait": "would hold a thread, so its route looks repeatedly instead",
}


def public_methods(target, path=""):
    for name in dir(target):
        member = None if name.startswith("_") or name == "aio" else getattr(target, name)
        if ismethod(member):
            yield path + name
        elif type(member).__module__.startswith("stepwell.api."):
            yield from public_methods(member, f"{path}{name}.")


def bodies(acme, endpoint_url):
    """For the routes that name nothing, and so have no request in the route table."""
    some = {"filter": {"definition": acme.published(), "node": "pay"}}
    return {
        **under("POST /bulk", "cancel retry pause resume skip move", some),
        **{
            f"POST /templates/{each}": {"template": template(f"by-{each}", chain())}
            for each in ("check", "parse", "import", "sync")
        },
        "POST /graphs/validate": {"graph": chain()},
        "POST /graphs/draw": {"graph": chain()},
        "POST /graphs/schedule": {"graph": HOURLY},
        "POST /outcomes": {"nodes": []},
        "POST /definitions": {"key": "new"},
        "POST /endpoints": {"name": "new", "url": endpoint_url},
        "POST /notifications/read": {"ids": []},
    }


@pytest.fixture
def wf(sqlite_url):
    with closing(Workflows(database_url=sqlite_url, allowed_networks=["127.0.0.1/32"])) as wf:
        yield wf


@pytest.fixture
def called(wf, monkeypatch):
    """The methods that have returned to a caller outside the interface."""
    called, inside = set(), ContextVar("inside", default=False)

    def noting(name, method):
        @wraps(method)
        def noted(*args, **kwargs):
            outer = inside.set(True)
            try:
                result = method(*args, **kwargs)
            finally:
                inside.reset(outer)
            if not inside.get():
                called.add(name)
            return result

        return noted

    for interface in (wf, wf.for_owner("acme")):
        for name in list(public_methods(interface)):
            *path, last = name.split(".")
            kind = type(reduce(getattr, path, interface))
            monkeypatch.setattr(kind, last, noting(name, getattr(kind, last)))
    return called


def test_every_method_is_called_by_a_request_that_succeeds(wf, app, called):
    """The endpoints are at a port of our own, and the harness sends nothing."""
    reached = set()
    with (
        socket.socket() as held,
        Harness(wf, datetime(2027, 1, 11, tzinfo=UTC), deliver=False) as harness,
    ):
        held.bind(("127.0.0.1", 0))
        endpoint_url = f"http://127.0.0.1:{held.getsockname()[1]}/"
        acme = Tenant(wf, harness, "acme", endpoint_url)
        own, app_wide = Client(wf, app, owner="acme"), Client(wf, app)
        given_bodies = bodies(acme, endpoint_url)
        for route, request in (each for routes in BY_ROLE.values() for each in routes.items()):
            given = [*(request(acme) if request else ()), given_bodies.get(route)]
            line, body = route.format(*given), given[route.count("{}")]
            called.clear()  # of what made the request's objects
            query = {"owner": "acme"} if route == "GET /export" else {}
            answer = (app_wide if route in APP_WIDE else own).call(line, body, **query)
            assert answer.is_success, f"{route}: {answer.text}"
            reached |= called

    methods = set(public_methods(wf))
    assert methods - reached == methods & WITHOUT_ROUTE.keys()
