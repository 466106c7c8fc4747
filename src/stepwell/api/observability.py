"""The fleet's metrics."""

from typing import TYPE_CHECKING

from stepwell.workflows.engine.runtime import Runtime

if TYPE_CHECKING:
    from prometheus_client.registry import Collector


class Observability:
    runtime: Runtime

    def metrics(self) -> str:
        """The whole fleet's metrics in Prometheus's text format, read from the database."""
        from stepwell.workflows.operations.observability.metrics import Metrics  # slow to import

        return Metrics(self.runtime, tolerant=False).text()

    def metrics_collector(self) -> "Collector":
        """The same for a `prometheus_client` registry. In an outage it gives `stepwell_up 0`."""
        from stepwell.workflows.operations.observability.metrics import Metrics

        return Metrics(self.runtime, tolerant=True)
