"""`stepwell serve` and `stepwell hooks`."""

import re
import signal
import socket

import httpx

from tests.cli.conftest import _own_folder, background, cli, wf  # noqa: F401

from .senders import hooked, refusal, standard


def test_serve_takes_deliveries_on_loopback_until_it_is_stopped(wf, background):  # noqa: F811
    hook = hooked(wf)
    server = background(
        "serve",
        "--port=0",
        STEPWELL_APP="",
        STEPWELL_DATABASE_URL=str(wf.database_url),
        STEPWELL_DISPATCH="inline",
    ).expect("Serving on")
    base = re.search(r"http://127\.0\.0\.1:\d+", server.output)[0]
    huge = b" " * 20_000_000

    with httpx.Client(base_url=base, trust_env=False, timeout=60) as client:
        for body in (huge, iter([huge])):
            assert refusal(client.post(hook.path, content=body)) == (413, "payload_too_large")
        reply = client.post(hook.path, content=b"{}", headers=standard(hook.secret, "d1", b"{}"))
    server.stop(signal.SIGTERM)

    assert [(run.id, run.status) for run in wf.instances.list()] == [
        (reply.json()["instance"], "completed")
    ]
    assert server.output.splitlines()[-2] == f"Serving on {base}"  # then the link, and no log


def test_serve_names_a_port_that_is_taken(wf, cli):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "--port", taken.getsockname()[1])

    assert result.status == 1
    assert "cannot_listen" in result.err
    assert cli("serve", "--host", "").status == 2


def test_hooks_prints_a_secret_only_on_request_or_when_it_is_new(wf, cli):  # noqa: F811
    hook = hooked(wf, owner="acme")

    def run(command, *options):
        return cli("hooks", command, "inbound", "--owner", "acme", *options)

    assert run("show").lines[0] == f"address {hook.path}"
    assert hook.secret not in run("show").out + run("show", "--json").out
    assert f"secret {hook.secret}" in run("show", "--secret").lines
    secret = run("rotate-secret", "--json").json["secret"]
    address = run("rotate-address", "--json").json["id"]
    now = wf.hooks.get("inbound", owner="acme")
    assert hook.secret != secret == now.secret
    assert hook.id != address == now.id
