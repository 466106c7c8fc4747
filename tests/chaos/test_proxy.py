"""A cut falls between a commit and its reply, and a silence passes nothing either way."""

from contextlib import closing

import psycopg
import pytest

from tests.fleet.waiting import until

from .proxy import HOST, Proxy


@pytest.mark.parametrize("autocommit", [True, False])
def test_the_commit_stands_and_its_client_is_not_told(postgres, postgres_url, autocommit):
    with closing(Proxy(postgres.port)) as proxy:
        url = postgres_url.replace(f"{HOST}:{postgres.port}", f"{HOST}:{proxy.port}")
        with closing(psycopg.connect(url)) as client:
            client.execute("CREATE TABLE notes (n integer)")
            client.commit()
            proxy.cut(["notes"])
            client.execute("INSERT INTO notes VALUES (1)")
            client.rollback()
            client.execute("UPDATE notes SET n = 2")
            client.execute("SELECT * FROM notes FOR UPDATE")
            client.commit()
            assert proxy.cuts == []

            client.autocommit = autocommit
            with pytest.raises(psycopg.OperationalError):  # noqa: PT012
                client.execute("INSERT INTO notes VALUES (%s)", [3], prepare=True)
                client.commit()
        assert proxy.cuts == ["notes"]
        with psycopg.connect(url) as client:
            assert client.execute("SELECT n FROM notes").fetchall() == [(3,)]


def test_a_silent_connection_reaches_nobody_and_a_new_one_works(postgres):
    sessions = "SELECT query FROM pg_stat_activity WHERE pid = %s"
    with closing(Proxy(postgres.port)) as proxy:
        url = postgres.url.replace(f"{HOST}:{postgres.port}", f"{HOST}:{proxy.port}")
        with closing(psycopg.connect(url, autocommit=True)) as old:
            (pid,) = old.execute("SELECT pg_backend_pid()").fetchone()
            proxy.go_silent()
            assert proxy.unanswered == []
            old.pgconn.send_query(b"SELECT 'unheard'")
            until(lambda: proxy.unanswered == [True])
        until(lambda: proxy.unanswered == [False])
        with psycopg.connect(url, autocommit=True) as new:
            assert new.execute(sessions, [pid]).fetchall() == [("SELECT pg_backend_pid()",)]
            proxy.end_silence()
            until(lambda: not new.execute(sessions, [pid]).fetchall())
