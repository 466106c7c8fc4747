"""Definitions, their drafts and their versions."""

from dataclasses import dataclass

from msgspec.structs import replace

from stepwell.workflows.authoring.definitions.diff import Diff
from stepwell.workflows.authoring.definitions.inspecting import Overlay
from stepwell.workflows.authoring.definitions.review import Flag
from stepwell.workflows.authoring.definitions.views import Definition, Version
from stepwell.workflows.language.schemas import TEMPLATE_SCHEMA

from ..callers import Author, Operator, Viewer
from .bodies import NO_REASON, Body, Object, Reason, Which
from .paging import Page, Paging
from .routing import READS, api_router
from .secrecy import graph_for, may_edit, version_for

router = api_router("definitions", "/definitions")


@dataclass(frozen=True)
class DefinitionDetail(Definition):
    """`latest` is the draft if there is one, else the published version: what an editor opens."""

    published: Version | None
    latest: Version


class NewDefinition(Body):
    key: str
    name: str | None = None
    subject_type: str | None = None
    description: str | None = None
    graph: Object | None = None


class Draft(Body):
    """`expected_checksum` is that of the version that was edited."""

    graph: Object
    expected_checksum: str


class Publish(Reason):
    expected_checksum: str | None = None


class Rollback(Reason):
    version: int | None = None


class Resolve(Reason):
    node: str | None = None
    path: str | None = None


class Comparison(Body):
    """`before` is by default the published version, or else the draft."""

    graph: Object
    before: Which | None = None


_PUBLISH, _ROLLBACK, _RESOLVE = Publish(), Rollback(), Resolve()


@router.get("")
def list_definitions(
    caller: Viewer, paging: Paging, owner: str | None = None, deleted: bool = False
) -> Page[Definition]:
    """By key. `deleted` gives the deleted ones instead."""
    return paging.by_name(caller.wf.definitions.list(owner, deleted=deleted), lambda each: each.key)


@router.post("", status_code=201)
def create_definition(caller: Author, body: NewDefinition, owner: str | None = None) -> Definition:
    return caller.wf.definitions.create(owner=owner, **dict(body))


@router.get("/{key}")
def get_definition(caller: Viewer, key: str, owner: str | None = None) -> DefinitionDetail:
    found = caller.wf.definitions.get(key, owner)
    published = caller.wf.definitions.version(key, found.version, owner) if found.version else None
    (latest,) = caller.wf.definitions.versions(key, owner, limit=1)
    published, latest = published and version_for(caller, published), version_for(caller, latest)
    return DefinitionDetail(**vars(found), published=published, latest=latest)


@router.delete("/{key}")
def delete_definition(
    caller: Author,
    key: str,
    owner: str | None = None,
    force: bool = False,
    reason: str | None = None,
) -> None:
    caller.wf.definitions.delete(key, owner, force=force, user=caller.user, reason=reason)


@router.get("/{key}/versions")
def list_versions(
    caller: Viewer, key: str, paging: Paging, owner: str | None = None
) -> Page[Version]:
    """Newest first."""
    found = caller.wf.definitions.versions(key, owner, before=paging.read(int), limit=paging.size)
    return paging.page(
        [version_for(caller, each) for each in found[::-1]], lambda each: each.number
    )


@router.get("/{key}/versions/{version}")
def get_version(caller: Viewer, key: str, version: Which, owner: str | None = None) -> Version:
    return version_for(caller, caller.wf.definitions.version(key, version, owner))


@router.put("/{key}/draft")
def save_draft(caller: Author, key: str, body: Draft, owner: str | None = None) -> Version:
    """Refused with `draft_conflict` if another has saved meanwhile."""
    return caller.wf.definitions.save_draft(key, owner=owner, **dict(body))


@router.delete("/{key}/draft")
def discard_draft(
    caller: Author, key: str, owner: str | None = None, expected_checksum: str | None = None
) -> None:
    caller.wf.definitions.discard_draft(key, owner, expected_checksum=expected_checksum)


@router.post("/{key}/publish")
def publish(
    caller: Author, key: str, body: Publish = _PUBLISH, owner: str | None = None
) -> Version:
    return caller.wf.definitions.publish(key, owner=owner, user=caller.user, **dict(body))


@router.post("/{key}/rollback")
def rollback(
    caller: Author, key: str, body: Rollback = _ROLLBACK, owner: str | None = None
) -> Version:
    return caller.wf.definitions.rollback(key, owner=owner, user=caller.user, **dict(body))


@router.post("/{key}/retire")
def retire_definition(
    caller: Author, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> None:
    caller.wf.definitions.retire(key, owner, user=caller.user, reason=body.reason)


@router.post("/{key}/activate")
def activate_definition(
    caller: Author, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> None:
    caller.wf.definitions.activate(key, owner, user=caller.user, reason=body.reason)


@router.post("/{key}/pause")
def pause_definition(
    caller: Operator, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> None:
    caller.wf.definitions.pause(key, owner, user=caller.user, reason=body.reason)


@router.post("/{key}/resume")
def resume_definition(
    caller: Operator, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> None:
    caller.wf.definitions.resume(key, owner, user=caller.user, reason=body.reason)


@router.post("/{key}/restore")
def restore_definition(
    caller: Author, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> Definition:
    return caller.wf.definitions.restore(key, owner, user=caller.user, reason=body.reason)


@router.post("/{key}/fork")
def fork_definition(
    caller: Author, key: str, body: Reason = NO_REASON, owner: str | None = None
) -> Definition:
    return caller.wf.definitions.fork(key, owner, user=caller.user, reason=body.reason)


@router.get("/{key}/flags")
def list_flags(caller: Viewer, key: str, owner: str | None = None) -> list[Flag]:
    return caller.wf.definitions.flags(key, owner)


@router.post("/{key}/flags/resolve")
def resolve_flags(
    caller: Author, key: str, body: Resolve = _RESOLVE, owner: str | None = None
) -> list[Flag]:
    """Gives those that are still open."""
    return caller.wf.definitions.resolve(key, owner=owner, user=caller.user, **dict(body))


@router.get("/{key}/diff")
def diff_versions(
    caller: Viewer,
    key: str,
    before: Which | None = None,
    after: Which | None = None,
    owner: str | None = None,
) -> Diff:
    return caller.wf.definitions.diff(key, before, after, owner)


@router.post("/{key}/diff", openapi_extra=READS)
def diff_graph(caller: Viewer, key: str, body: Comparison, owner: str | None = None) -> Diff:
    """Compares a version with a graph that is not stored."""

    def template(graph: Object) -> Object:
        return {"schema": TEMPLATE_SCHEMA, "definition": {"key": key, "name": key}, "graph": graph}

    definitions = caller.wf.definitions
    if may_edit(caller, app_wide=False):
        return definitions.diff(key, body.before, template(body.graph), owner)
    # With what the caller sees, or the answer would confirm a guess at a hidden value.
    before = definitions.version(key, body.before, owner)
    seen = template(graph_for(caller, before.graph))
    return replace(definitions.diff(key, seen, template(body.graph), owner), from_=before.number)


@router.get("/{key}/overlay")
def get_overlay(
    caller: Viewer, key: str, version: int | None = None, owner: str | None = None
) -> Overlay:
    return caller.wf.definitions.overlay(key, version, owner)
