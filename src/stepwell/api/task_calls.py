"""`wf.allow_task`."""

from stepwell.workflows.engine.runtime import Runtime


class TaskSetup:
    runtime: Runtime
