"""The metrics port of a worker."""

import errno

from stepwell.workflows.engine.runtime import Runtime


class Exporter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._is_serving = False

    def serve(self) -> None:
        """Raises while the port is taken, as by another worker that serves the same numbers."""
        settings = self._runtime.settings
        if self._is_serving or settings.metrics_port is None:
            return
        from prometheus_client import CollectorRegistry, start_http_server

        from stepwell.workflows.operations.observability.metrics import Metrics

        registry = CollectorRegistry(support_collectors_without_names=True)
        registry.register(Metrics(self._runtime, tolerant=True))
        try:
            start_http_server(settings.metrics_port, settings.metrics_host, registry)
        except OSError as error:
            address = f"{settings.metrics_host}:{settings.metrics_port}"
            message = f"it cannot serve metrics on {address} yet ({error})"
            if error.errno == errno.EADDRINUSE:
                message += "; if another worker serves them there, nothing needs doing"
            raise OSError(message) from error
        self._is_serving = True
