"""Choosing instances, for lists, counts and bulk repairs."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypedDict

from stepwell.workflows.authoring.definitions import editing
from stepwell.workflows.engine.read.views import OVERDUE_AFTER, InstanceStatus
from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.language.arguments import identifier, instant
from stepwell.workflows.language.errors import StepwellError, did_you_mean
from stepwell.workflows.language.jsondata import shown

from .tenancy import Scoped

MAX_IDS = 1000


class Filters(TypedDict, total=False):
    search: object  # an id, a key or a subject's id
    ids: Collection[str] | None
    definition: str | None
    status: str | None
    subject: object
    owner: object
    key: object
    parent: str | None
    version: int | None  # of `definition`
    node: str | None  # the current or last one
    failure: str | None  # a code
    paused: bool | None
    since: datetime | None  # started then or later
    until: datetime | None  # started before then
    ended_since: datetime | None
    ended_until: datetime | None
    overdue: bool | None


class Filtering(Scoped):
    def _equal(self, filters: Filters) -> dict[str, Any]:
        """As the store takes them."""
        for name in filters.keys() - Filters.__annotations__.keys():
            hint = did_you_mean(name, Filters.__annotations__)
            raise StepwellError("invalid_argument", f'there is no filter "{name}"{hint}')
        status, statuses = filters.get("status"), [each.value for each in InstanceStatus]
        if status is not None and status not in statuses:
            hint = did_you_mean(status, statuses) or f"; it is one of {', '.join(statuses)}"
            raise StepwellError("invalid_argument", f"there is no status {shown(status)}{hint}")
        parent, subject = filters.get("parent"), filters.get("subject")
        given = {
            "search": filters.get("search"),
            "definition": filters.get("definition"),
            "status": status and str(status),
            "owner": self._owner(filters.get("owner")) or None,
            "key": filters.get("key"),
            "parent_id": parent and instance_key(parent),
            "node": filters.get("node"),
            "failure_code": filters.get("failure"),
        }
        if subject is not None:
            given["subject_type"], given["subject_id"] = self.runtime.subjects.name(subject)
        equal: dict[str, Any] = {
            name: identifier(value, name) for name, value in given.items() if value is not None
        }
        for name in ("since", "until", "ended_since", "ended_until"):
            if (time := filters.get(name)) is not None:
                equal[name] = instant(time, name)
        if (ids := filters.get("ids")) is not None:
            if isinstance(ids, str) or not isinstance(ids, Collection) or len(ids) > MAX_IDS:
                raise StepwellError("invalid_argument", f"ids must be a list of up to {MAX_IDS}")
            equal["ids"] = [instance_key(each) for each in ids]
        for name in ("paused", "overdue"):
            if filters.get(name) is not None and filters.get(name) is not True:
                raise StepwellError("invalid_argument", f"{name} must be True or left out")
        if filters.get("paused"):
            equal["paused"] = "true"
        if filters.get("overdue"):
            with self.runtime.transaction() as tx:
                equal["due_by"] = tx.now() - OVERDUE_AFTER
        if (number := filters.get("version")) is not None:
            equal["version_id"] = self._version_id(equal, number)
        return equal

    def _version_id(self, equal: dict[str, Any], number: int) -> str:
        """Of the definition that a start for the filter's owner would run."""
        if "definition" not in equal:
            raise StepwellError("invalid_argument", "the filter version needs a definition too")
        with self.runtime.transaction() as tx:
            definition = find_definition(tx, equal["definition"], equal.get("owner", ""))
            return str(editing.version(tx, definition, number).id)
