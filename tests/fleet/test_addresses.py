"""Broker URLs with TLS and with Sentinel."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import redis

from stepwell import StepwellError, Workflows
from stepwell.tasks.brokers import connections
from tests.support.graphs import chain, publish
from tests.support.servers import HOST, Redis, free_port

from .waiting import PATIENCE


@pytest.mark.parametrize("way", ["rediss", "amqps", "second amqps", "second amqps, pooled"])
@pytest.mark.parametrize(
    ("holder", "trusted", "accepted"),
    [(HOST, True, True), (HOST, False, False), ("127.0.0.2", True, False)],
)
def test_over_tls_nothing_is_said_to_a_server_with_the_wrong_certificate(
    tmp_path, monkeypatch, way, holder, trusted, accepted
):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        f" -subj /CN=broker -addext subjectAltName=IP:{holder}"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / ("cert" if trusted else "none")))

    def first_words():
        with (
            listener,
            suppress(OSError),
            context.wrap_socket(listener.accept()[0], server_side=True) as line,
        ):
            return line.recv(100)

    listener = socket.create_server((HOST, 0))
    listener.settimeout(PATIENCE)
    scheme = "rediss" if way == "rediss" else "amqps"
    first = f"amqps://localhost:{free_port()};" if "second" in way else ""
    url = f"{first}{scheme}://me:hunter2@{HOST}:{listener.getsockname()[1]}"
    app = Workflows(broker_url=url).celery
    with ThreadPoolExecutor() as thread:
        heard = thread.submit(first_words)
        with suppress(Exception):  # the server hangs up in any case
            if "pooled" in way:  # as in `app.send_task`
                app.pool.acquire().ensure_connection(max_retries=1)
            else:
                connections.connect(app, PATIENCE)
    assert bool(heard.result()) is accepted


class Sentinel(Redis):
    ready_line = "+monitor master"

    def __init__(self, master):
        super().__init__()
        self._master = master

    def _arguments(self):
        file = self._folder / "sentinel.conf"
        file.write_text(f"sentinel monitor main {HOST} {self._master.port} 1\n")
        return [str(file), "--sentinel", "--bind", HOST, "--port", str(self.port)]


def test_sentinel_leads_to_the_master_that_the_url_names(sqlite_url):
    with Redis() as master, Sentinel(master) as sentinel:
        url = f"sentinel://{HOST}:{free_port()}/1;sentinel://{HOST}:{sentinel.port}/1?master_name=main"
        with closing(Workflows(database_url=sqlite_url, broker_url=url)) as wf:
            wf.start(publish(wf, "flow", chain()))
        with redis.Redis(HOST, master.port, db=1) as client:
            assert client.llen("stepwell") == 1


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("sentinel://:hunter2@cache:26379/0", "master_name=main"),
        ("redis://:hunter2@cache/0?socket_timeout=5", "option after its"),
        ("amqp://one;amqp://me:hunter2@two:port", "bad host or port"),
        ("amqp://me:hunter2@one;two", "must be like"),
    ],
)
def test_a_url_that_cannot_work_is_refused_at_once(url, fault):
    with pytest.raises(StepwellError, match=f"invalid_setting.*BROKER_URL.*{fault}") as refusal:
        Workflows(broker_url=url)
    assert "hunter2" not in str(refusal.value)
