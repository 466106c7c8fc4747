from tests.support.graphs import graph, publish
from tests.support.sql_log import logged_session


def test_secrets_and_addresses_stay_out_of_the_hosts_sql_log(wf, database_url, caplog):
    trigger = {"trigger": "webhook", "idempotency": {"from": "header:webhook-id"}}
    publish(wf, "paid", graph([], ["start done"], trigger=trigger))
    with logged_session(database_url, caplog) as session:
        calls = (wf.hooks.get, wf.hooks.rotate_secret, wf.hooks.rotate_address)
        hooks = [call("paid", session=session) for call in calls]
    hidden = [text for hook in hooks for text in (hook.secret, hook.path.rpartition("/")[2])]
    assert "INSERT INTO stepwell_hooks" in caplog.text
    assert [each for each in hidden if each in caplog.text] == []
