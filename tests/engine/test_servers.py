"""Databases whose settings are not the defaults."""

import secrets
import socket
import sqlite3
from contextlib import ExitStack, closing
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import make_url, text

from stepwell import StepwellError, Workflows
from stepwell.testing import Harness
from stepwell.workflows.db.connect import DatabaseUnavailable
from tests.support.graphs import chain, node, publish
from tests.support.pgbouncer import PgBouncer
from tests.support.servers import HOST, Postgres

WORDS = "Zoë paid 5 € in 東京"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def database(postgres, stack):
    """Makes a database with these clauses and defaults, and gives its URL."""

    def make(clauses="", **defaults):
        name = f"odd_{secrets.token_hex(4)}"
        with psycopg.connect(postgres.url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 {clauses}")
            for setting, value in defaults.items():
                admin.execute(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        url = make_url(postgres.url).set(database=name).render_as_string()
        stack.callback(postgres.drop_database, url)
        return url

    return make


@pytest.fixture
def opened(stack):
    return lambda url, **settings: stack.enter_context(
        closing(Workflows(database_url=url, **settings))
    )


def run_a_day(wf):
    """Text and times, through stepwell's own connections and through a `once()`."""

    @wf.step("t.keep")
    def keep(ctx):
        def effect(session):
            now = session.scalar(text("SELECT now()"))
            return [session.scalar(text("SELECT :words"), ctx.input), bool(now.tzinfo)]

        return {"kept": ctx.once("keep", effect)}

    wf.migrate()
    with Harness(wf) as harness:
        flow = chain(node("pause", "delay", {"for": "PT24H"}), node("keep", "t.keep"))
        run = wf.start(publish(wf, "flow", flow), input={"words": WORDS}, key=WORDS).id
        harness.travel(timedelta(hours=23, minutes=59))
        assert wf.instances.get(run).node == "pause"
        harness.travel(timedelta(minutes=1))
    instance = wf.instances.get(run)
    assert (instance.status, instance.key) == ("completed", WORDS)
    assert instance.steps[2].output == {"kept": [WORDS, True]}


FOREIGN = {"datestyle": "German", "timezone": "Pacific/Chatham"}


def test_a_servers_own_encoding_dates_zone_and_isolation_change_nothing(database, opened):
    url = database("ENCODING 'SQL_ASCII'", default_transaction_isolation="serializable", **FOREIGN)
    run_a_day(opened(url))


def test_nor_do_they_behind_a_pooler(postgres, database, stack, opened):
    url = database(client_encoding="LATIN1", **FOREIGN)
    pooler = stack.enter_context(PgBouncer(postgres.port))
    run_a_day(opened(pooler.through(url), pgbouncer=True))


def test_behind_a_pooler_another_isolation_is_refused_with_the_remedy(database, opened):
    wf = opened(database(default_transaction_isolation="repeatable read"), pgbouncer=True)
    with pytest.raises(StepwellError, match="invalid_setting.*repeatable read.*ALTER ROLE"):
        wf.instances.count()


def test_a_pooler_that_was_not_declared_is_named(postgres, postgres_url, stack, opened):
    wf = opened(stack.enter_context(PgBouncer(postgres.port)).through(postgres_url))
    with pytest.raises(StepwellError, match="invalid_setting.*STEPWELL_PGBOUNCER"):
        wf.instances.count()


def test_a_database_that_cannot_hold_all_text_is_refused(database, opened):
    with pytest.raises(StepwellError, match="invalid_setting.*LATIN1.*UTF8"):
        opened(database("ENCODING 'LATIN1'")).migrate()


def test_options_from_the_environment_reach_every_connection(postgres_url, opened, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c search_path=public,elsewhere")
    for own in (True, False):
        with opened(postgres_url).runtime.database.engine(own=own).connect() as connection:
            assert connection.scalar(text("SHOW search_path")) == "public,elsewhere"


@pytest.mark.parametrize("limit", ["lock_timeout", "statement_timeout"])
def test_a_servers_time_limit_is_an_outage_unless_the_statement_is_the_applications(
    postgres_url, opened, limit
):
    database = opened(postgres_url).runtime.database
    wait = text(f"SET LOCAL {limit} = 20; SELECT pg_advisory_xact_lock(7)")
    with psycopg.connect(postgres_url) as other:
        other.execute("SELECT pg_advisory_xact_lock(7)")
        with pytest.raises(DatabaseUnavailable, match="timeout"), database.open() as tx:
            tx.connection.execute(wait)
        with (  # which may always be too slow, and must then run out of attempts
            pytest.raises(Exception, match="timeout") as failure,
            database.explaining(host_code=True),
            database.engine(own=False).connect() as connection,
        ):
            connection.execute(wait)
    assert not isinstance(failure.value, DatabaseUnavailable)


def test_of_several_hosts_one_that_takes_writes_is_chosen(postgres, stack, opened, postgres_url):
    name = make_url(postgres_url).database
    demoted = stack.enter_context(Postgres(durable=False))
    with psycopg.connect(demoted.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    hosts = "&".join(f"host={HOST}:{each.port}" for each in (demoted, postgres))

    wf = opened(f"postgresql://postgres@/{name}?{hosts}")
    assert wf.start(publish(wf, "flow", chain())).created


def test_a_silent_server_is_probed_often_enough_to_be_given_up_in_half_a_minute(
    postgres_url, opened
):
    with opened(postgres_url).runtime.database.open() as tx:
        descriptor = tx.connection.connection.dbapi_connection.fileno()
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as line:
            asked = (socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
            pause, probes = (line.getsockopt(socket.IPPROTO_TCP, each) for each in asked)
    assert pause * probes <= 20  # after the ten seconds before the first


def test_an_sqlite_that_is_too_old_is_refused(monkeypatch, sqlite_url, opened):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StepwellError, match=r"invalid_setting.*3\.34\.1.*3\.36"):
        opened(sqlite_url).instances.count()


def test_a_connection_that_breaks_within_a_commits_reply_is_an_outage(postgres_url, monkeypatch):
    def commit(connection):
        raise psycopg.InternalError("received 2 results from command 'COMMIT'")

    with closing(Workflows(database_url=postgres_url)) as wf:
        publish(wf, "flow", chain())
        with monkeypatch.context() as patch, pytest.raises(DatabaseUnavailable):  # noqa: PT012
            patch.setattr(psycopg.Connection, "commit", commit)
            wf.start_many([{"definition": "flow"}] * 2)
