"""Today's code migrates a database that the released commit has filled, and finishes its work."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import MetaData

from stepwell.cli import main
from tests.support.keys import SECRET_KEY

from .in_flight.fill import KINDS
from .in_flight.kind import LATER
from .in_flight.shop import Shop
from .in_flight.views import differences, views
from .releases import connect

UNFILLED = {"stepwell_moves"}  # which has a row only while an adapter is being written to


@pytest.fixture
def receiver():
    """Takes webhooks once it has a list for them."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if server.posts is not None:
                server.posts.append((dict(self.headers), body))
            self.send_response(503 if server.posts is None else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = None
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def fill(release, options):
    left = json.loads(release.run("tests.upgrades.in_flight.fill", json.dumps(options)))
    assert left["code"].startswith(str(release.source))
    return left


def rows(url, tables):
    with connect(url) as connection:
        return {
            table.name: sorted(map(repr, connection.execute(table.select()))) for table in tables
        }


def released_tables(url):
    tables = MetaData()
    with connect(url) as connection:
        tables.reflect(connection, only=lambda name, _: name != "stepwell_version")
    return tables.tables.values()


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
@pytest.mark.parametrize(
    ("server", "old_key", "new_key"),
    [("postgres", None, None), ("sqlite", None, SECRET_KEY), ("sqlite", SECRET_KEY, SECRET_KEY)],
    ids=["postgres-no_key", "sqlite-key_added", "sqlite-key_kept"],
    indirect=["server"],
)
def test_the_releases_work_in_flight_is_finished(
    release, empty_url, receiver, old_key, new_key, monkeypatch, subtests
):
    monkeypatch.delenv("STEPWELL_SECRET_KEY")
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    began = (hour - timedelta(seconds=1)).isoformat()
    options = {"database_url": empty_url, "began": began}
    options["receiver_url"] = f"http://127.0.0.1:{receiver.server_port}/"
    left = fill(release, options | {"now": began, "secret_key": old_key})

    tables = released_tables(empty_url)
    stored = rows(empty_url, tables)
    empty = {name for name in stored if not stored[name]}
    assert empty == (UNFILLED | {"stepwell_secrets"} if old_key else UNFILLED)
    monkeypatch.setenv("STEPWELL_DATABASE_URL", empty_url)
    assert main(["migrate"]) == 0
    assert rows(empty_url, tables) == stored

    shop = Shop(**options, now=left["now"], secret_key=new_key, upgraded=True)
    receiver.posts = shop.posts
    with closing(shop.wf) as wf:
        wf.runtime.clock.set(datetime.fromisoformat(left["now"]))
        assert all(each["steps"] for each in left["views"]["instances"].values())
        assert list(differences(left["views"], views(wf))) == []
        with shop.harness as harness:
            kinds = {name: KINDS[name]() for name in left["kinds"]}
            for name, kind in kinds.items():
                vars(kind).update(left["kinds"][name])
                kind.resume(shop)
            harness.travel(LATER)
            for name, kind in kinds.items():
                with subtests.test(name):
                    kind.check(shop)
            assert wf.instances.list(status="running") + wf.instances.list(status="waiting") == []
            assert wf.outbox.failing() == []
            findings = wf.doctor(deep=True).findings
            assert [each for each in findings if each.severity == "error"] == []
