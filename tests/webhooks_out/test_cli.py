import sys
from types import SimpleNamespace

import pytest

from stepwell import Workflows
from tests.cli.conftest import cli  # noqa: F401
from tests.support.graphs import publish
from tests.webhooks_out.conftest import announcing
from tests.webhooks_out.receiver import answer


@pytest.fixture
def wf(sqlite_url, monkeypatch):
    wf = Workflows(database_url=sqlite_url, dispatch="inline", allowed_networks=["127.0.0.1/32"])
    monkeypatch.setitem(sys.modules, "hooks_under_test", SimpleNamespace(wf=wf))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("STEPWELL_APP", "hooks_under_test:wf")
    yield wf
    wf.close()


@pytest.fixture
def command(cli, wf):  # noqa: F811
    return lambda *arguments: cli("endpoints", *arguments)


def test_an_endpoint_is_managed_from_the_command_line(command, wf):
    url, acme = "https://hooks.test/in", ("--owner", "acme")
    assert "whsec_" in command("create", "erp", url, "--event", "a.b", *acme).out
    assert command("list", *acme).lines[1] == f"erp enabled a.b {url}"
    assert command("list").lines == ["No endpoints."]
    command("update", "erp", "--disable", "--all-events", *acme)
    assert command("list", *acme).lines[1] == f"erp disabled (manual) all {url}"
    assert command("rotate", "erp", "--json", *acme).json["secret"].startswith("whsec_")
    assert "whsec_" not in command("list", "--json", *acme).out
    assert command("delete", "erp", *acme).status == 0
    assert wf.endpoints.list(owner="acme") == []


def test_a_delivery_is_listed_shown_and_resent(command, wf, receiver):
    receiver.answers.append(answer(500, b"\x1b[2J[red]oops"))
    command("create", "erp", receiver.url)
    wf.start(publish(wf, "announce", announcing()))
    (delivery,) = wf.endpoints.deliveries()
    assert command("deliveries", "erp").lines[1] == f"{delivery.id} erp order.paid pending 1 500"
    assert command("show", delivery.id).lines[-1].endswith(r"500 \x1b[2J[red]oops")
    command("resend", delivery.id)
    assert command("show", delivery.id, "--json").json["status"] == "delivered"


def test_mistakes_are_named(command):
    for arguments, code in [
        (("create", "erp", "http://127.0.0.2/"), "address_refused"),
        (("update", "erp", "--enable"), "endpoint_not_found"),
        (("update", "erp"), "give --url"),
        (("resend", "nope"), "unknown_delivery"),
    ]:
        result = command(*arguments)
        assert result.status != 0
        assert code in result.err
