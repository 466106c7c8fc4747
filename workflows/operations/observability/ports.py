"""The HTTP ports of a worker or beat: one for metrics, and one for probes."""

import errno
import socket
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ...engine.runtime import Runtime


def serve_metrics(runtime: Runtime) -> None:
    """Raises while the port is taken, as by another worker that serves the same numbers."""
    host, port = runtime.settings.metrics_host, runtime.settings.metrics_port
    if port is None:
        return
    from prometheus_client import CollectorRegistry, start_http_server

    from .metrics import Metrics

    registry = CollectorRegistry(support_collectors_without_names=True)
    registry.register(Metrics(runtime, tolerant=True))
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        message = f"it cannot serve metrics on {host}:{port} yet ({error})"
        if error.errno == errno.EADDRINUSE:
            message += "; if another worker serves them there, nothing needs doing"
        raise OSError(message) from error


class ProbeServer(ThreadingHTTPServer):
    """Each path has a check, which gives what is wrong or None."""

    def __init__(
        self, host: str, port: int, checks: Mapping[str, Callable[[], str | None]]
    ) -> None:
        self.checks = checks
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _ProbeHandler)
        except (OSError, TypeError) as error:
            # Celery would log any other exception in a signal's receiver, and carry on.
            raise SystemExit(
                f"error: cannot_listen: STEPWELL_PROBE_PORT: {host} port {port}: {error}"
            ) from None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # or the prober has given up
            super().handle_error(request, client_address)


class _ProbeHandler(BaseHTTPRequestHandler):
    server: ProbeServer
    timeout = 10

    def do_GET(self) -> None:
        checks = self.server.checks
        if self.path not in checks:
            self._answer(HTTPStatus.NOT_FOUND, f"there are only {' and '.join(checks)}")
        elif fault := checks[self.path]():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, fault)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response(status, text)  # as the reason too, which is all that some probers show
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every probe would bury the log."""
