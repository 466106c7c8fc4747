"""How many statements the public calls send to PostgreSQL."""

import psycopg

from stepwell import Workflows
from tests.support.statements import statements


def test_the_counter_sees_the_driver_and_sqlalchemy_alike(postgres_url):
    wf = Workflows(database_url=postgres_url, dispatch="inline")
    wf.instances.count()
    with psycopg.connect(postgres_url) as connection, statements(control=True) as seen:
        connection.execute("SELECT %s", [7])
        connection.cursor().executemany("SELECT %s", iter([[1], [2]]))
        connection.commit()
        wf.instances.count()
    wf.instances.count()
    wf.close()
    assert seen[:3] == [
        ("SELECT %s", [7], False),
        ("SELECT %s", [[1], [2]], True),
        ("COMMIT", None, False),
    ]
    assert ["stepwell_instances" in each.sql for each in seen[3:]] == [True]
