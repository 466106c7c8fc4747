"""Definitions, versions and schedule slots as callers read them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Row


class DefinitionStatus(StrEnum):
    DRAFT = "draft"
    ACTIVE = "active"
    RETIRED = "retired"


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

    @classmethod
    def of(cls, row: Row[Any]) -> "Definition":
        return cls(
            row.key,
            row.name,
            row.description,
            row.subject_type or None,
            row.owner or None,
            DefinitionStatus(row.status),
            row.number,
            row.next_slot_at,
        )


@dataclass(frozen=True)
class Version:
    number: int
    status: VersionStatus
    graph: dict[str, Any]
    checksum: str
    published_at: datetime | None

    @classmethod
    def of(cls, row: Row[Any]) -> "Version":
        return cls(row.number, VersionStatus(row.status), row.graph, row.checksum, row.published_at)


@dataclass(frozen=True)
class Slot:
    """A schedule's time, `started` or `skipped`. With `through`, all up to then were skipped."""

    at: datetime
    status: str
    through: datetime | None
