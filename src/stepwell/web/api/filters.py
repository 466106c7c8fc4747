"""The filters on instances, as a query and as part of a body."""

from typing import Annotated, Any

from fastapi import Depends

from stepwell.workflows.engine.read.views import InstanceStatus
from stepwell.workflows.language.errors import StepwellError

from .bodies import Body, Instant


class InstanceFilter(Body):
    """`search` is an id, a key or a subject's id. `version` needs `definition`."""

    search: str | None = None
    definition: str | None = None
    status: InstanceStatus | None = None
    subject_type: str | None = None
    subject_id: str | None = None
    owner: str | None = None
    key: str | None = None
    parent: str | None = None
    version: int | None = None
    node: str | None = None
    failure: str | None = None
    paused: bool = False
    since: Instant | None = None
    until: Instant | None = None
    ended_since: Instant | None = None
    ended_until: Instant | None = None
    overdue: bool = False

    def keywords(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"subject_type", "subject_id"}, exclude_defaults=True)
        return given | {"subject": subject_of(self.subject_type, self.subject_id)}


def subject_of(type: str | None, id: str | None) -> tuple[str, str] | None:
    if type is None and id is None:
        return None
    if type is None or id is None:
        raise StepwellError("invalid_argument", "subject_type and subject_id go together")
    return type, id


Filtered = Annotated[InstanceFilter, Depends()]
