"""What the feature adds to a runtime. `tasks` adds the deliveries, which need Celery."""

from ..engine.runtime import Runtime
from . import step


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(step.TaskStep(runtime))
    runtime.performers[step.RevokeCall] = step.revoke
    runtime.watchers[step.WATCH] = step.has_ended
