"""A cut counts only if it falls between a commit and its reply."""

from contextlib import closing

import psycopg
import pytest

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
