"""What the feature adds to a runtime. `tasks` adds the deliveries, which need Celery."""

from ...engine.runtime import Runtime
from . import step
from .allowed import AllowedTasks


def install(runtime: Runtime) -> None:
    runtime.catalogue.add(step.TaskStep(runtime))
    runtime.names["task"] = lambda _open, owner: runtime.feature(AllowedTasks).usable_by(owner)
    runtime.performers[step.RevokeCall] = step.revoke
    runtime.watchers[step.WATCH] = step.has_ended
