"""Metrics, traces and logs."""

from stepwell.workflows.engine.runtime import Runtime


class Observability:
    runtime: Runtime
