"""`wf.secret`."""

from stepwell.workflows.engine.runtime import Runtime


class SecretSetup:
    runtime: Runtime
