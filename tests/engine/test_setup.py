"""Settings and the embedded default."""

import pytest

from stepwell import StepwellError, Workflows
from tests.support.graphs import chain, publish
from tests.support.servers import free_port


def test_with_no_settings_nothing_is_made_until_it_is_used(tmp_path):
    wf = Workflows(dispatch="inline")
    assert wf.validate(chain()).valid
    assert not (tmp_path / "home").exists()
    assert wf.instances.wait(wf.start(publish(wf, "flow", chain())).id, 0).status == "completed"
    assert (tmp_path / "home").stat().st_mode & 0o777 == 0o700


def test_commits_are_durable(make):
    with make().runtime.database.open() as tx:
        ask = "PRAGMA synchronous" if tx.dialect == "sqlite" else "SHOW synchronous_commit"
        assert tx.connection.exec_driver_sql(ask).scalar() in (2, "on")


def test_keywords_override_the_environment(monkeypatch):
    monkeypatch.setenv("STEPWELL_MAX_STEPS", "50")
    monkeypatch.setenv("STEPWELL_LEASE", "5")
    wf = Workflows(lease=7)
    assert (wf.settings.max_steps, wf.settings.lease) == (50, 7)
    limits = wf.schema.graph()["properties"]["settings"]["properties"]["limits"]
    assert limits["properties"]["max_steps"]["maximum"] == 50


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"database_url": "mysql://root:hunter2@db/x"}, "STEPWELL_DATABASE_URL must be"),
        ({"database_url": "postgresql://root:hunter2@db:port/x"}, "STEPWELL_DATABASE_URL must be"),
        ({"database_url": "postgresql://root:a@hunter2@db/x"}, "write it as %40"),
        ({"database_url": "hunter2"}, "STEPWELL_DATABASE_URL must be"),
        ({"database_url": "sqlite://"}, "must name a file"),
        ({"broker_url": "rediz://:hunter2@cache"}, 'did you mean "redis'),
        ({"broker_url": "redis://:hunter2@cache:port"}, "STEPWELL_BROKER_URL"),
        ({"public_url": "example.com"}, "STEPWELL_PUBLIC_URL.*https://example.com"),
        ({"lease": "soon"}, "STEPWELL_LEASE"),
        ({"dispatch": "fast"}, "STEPWELL_DISPATCH.*run_on"),
        ({"timezone": "Mars/Olympus"}, "not an IANA time zone"),
        ({"databse_url": "x"}, 'did you mean "database_url"'),
    ],
)
def test_a_bad_setting_is_named_and_shows_no_password(settings, fault):
    with pytest.raises(StepwellError, match=fault) as refusal:
        Workflows(**settings)
    assert (refusal.value.code, "hunter2" in str(refusal.value)) == ("invalid_setting", False)


@pytest.mark.parametrize("name", ["database_url", "broker_url"])
def test_an_empty_url_does_not_mean_a_local_file(name, monkeypatch):
    variable = f"STEPWELL_{name.upper()}"
    with pytest.raises(StepwellError, match=f"{variable} is empty"):
        Workflows(**{name: ""})
    monkeypatch.setenv(variable, "")
    with pytest.raises(StepwellError, match=f"{variable} is empty"):
        Workflows()


def test_an_unreachable_database_is_named_without_its_password():
    wf = Workflows(database_url=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop")
    with pytest.raises(StepwellError, match="database_unavailable.*/shop") as refusal:
        wf.start("flow")
    assert "hunter2" not in str(refusal.value)


def test_an_unknown_option_in_the_database_url_is_named():
    wf = Workflows(database_url=f"postgresql://127.0.0.1:{free_port()}/shop?sslmod=require")
    with pytest.raises(StepwellError, match=r"invalid_setting.*sslmod"):
        wf.migrate()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_behind_a_pooler_nothing_is_left_on_the_servers_session(make):
    wf = make(pgbouncer=True, dispatch="inline")
    publish(wf, "flow", chain())
    assert {wf.instances.get(wf.start("flow").id).status for _ in range(8)} == {"completed"}
    with wf.runtime.database.open() as tx:
        ask, idling = tx.connection.exec_driver_sql, "SHOW idle_in_transaction_session_timeout"
        assert ask("SELECT count(*) FROM pg_prepared_statements").scalar() == 0
        assert (ask("SHOW enable_seqscan").scalar(), ask(idling).scalar()) == ("on", "0")
        tx.atomic()
        assert ask(idling).scalar() == "30s"
