"""Definitions, versions and schedule slots as callers read them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from ...store.definitions import ListedDefinition, VersionRow
from .review import Flag, flags_of


class DefinitionStatus(StrEnum):
    DRAFT = "draft"
    ACTIVE = "active"
    RETIRED = "retired"
    DELETED = "deleted"


class VersionStatus(StrEnum):
    DRAFT = "draft"
    PUBLISHED = "published"
    SUPERSEDED = "superseded"


@dataclass(frozen=True)
class Definition:
    key: str
    name: str
    description: str | None
    subject_type: str | None
    owner: str | None
    status: DefinitionStatus
    version: int | None  # the number of the published version
    next_slot_at: datetime | None
    paused: bool

    @classmethod
    def of(cls, row: ListedDefinition, **more: Any) -> Self:
        return cls(
            row.key,
            row.name,
            row.description,
            row.subject_type or None,
            row.owner or None,
            DefinitionStatus.DELETED if row.deleted_at else DefinitionStatus(row.status),
            row.number,
            row.next_slot_at,
            row.paused_at is not None,
            **more,
        )


@dataclass(frozen=True)
class Imported(Definition):
    review_flags: list[Flag]
    node_ids: dict[str, str]  # each id in the template, with the one that it has now


@dataclass(frozen=True)
class Version:
    number: int
    status: VersionStatus
    graph: dict[str, Any]
    checksum: str
    published_at: datetime | None
    review_flags: list[Flag]

    @classmethod
    def of(cls, row: VersionRow) -> "Version":
        status = VersionStatus(row.status)
        return cls(row.number, status, row.graph, row.checksum, row.published_at, flags_of(row))


@dataclass(frozen=True)
class Slot:
    """A schedule's past time. With `through`, all up to then were skipped."""

    at: datetime
    status: str  # started, skipped, backfilled or pruned
    through: datetime | None
