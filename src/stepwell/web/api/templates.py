"""Templates in and out, as objects or as the text of a file."""

from pathlib import Path
from typing import Literal

from fastapi import Response

from stepwell.workflows.authoring.definitions.files import Document
from stepwell.workflows.authoring.definitions.sync import Checked, Synced
from stepwell.workflows.authoring.definitions.views import Imported
from stepwell.workflows.language import yamltext
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import checksum, plain_object

from ..callers import Author, Caller, Viewer
from .bodies import Body, Object, Which, one_of
from .routing import READS, api_router
from .secrecy import graph_for

router = api_router("templates")


class TemplateSource(Body):
    """Either `template`, or a file's content as `text` in `format`."""

    template: Object | None = None
    text: str | None = None
    format: Literal["json", "yaml"] = "json"


class Import(TemplateSource):
    reason: str | None = None


class Sync(Import):
    """`expected_checksum` is that of the draft, or else the published version, that it replaces."""

    expected_checksum: str | None = None
    publish: bool = False
    dry: bool = False


class Check(TemplateSource):
    portable: bool = False


class Yaml(Response):
    media_type = "application/yaml"


@router.post("/templates/import", status_code=201)
def import_template(caller: Author, body: Import, owner: str | None = None) -> Imported:
    template = _read(caller, body)
    return caller.wf.definitions.import_(template, owner, user=caller.user, reason=body.reason)


@router.post("/templates/sync")
def sync_template(caller: Author, body: Sync, owner: str | None = None) -> Synced:
    """A faulty template is not refused: its `status` is `invalid` or `failed`."""
    template = _read(caller, body)
    return caller.wf.definitions.sync(
        template,
        body.publish,
        owner,
        dry=body.dry,
        expected_checksum=body.expected_checksum,
        user=caller.user,
        reason=body.reason,
    )[0]


@router.post("/templates/check", openapi_extra=READS)
def check_template(caller: Viewer, body: Check, owner: str | None = None) -> Checked:
    return caller.wf.definitions.check(_read(caller, body), owner, portable=body.portable)[0]


@router.post("/templates/parse", openapi_extra=READS)
def parse_template(caller: Viewer, body: TemplateSource) -> Object:
    """The JSON of a template's or a graph's text, which is not checked further."""
    return _read(caller, body)


@router.get("/definitions/{key}/export")
def export_template(
    caller: Viewer, key: str, version: Which | None = None, owner: str | None = None
) -> Object:
    return _export(caller, key, version, owner)


@router.get("/definitions/{key}/export.yaml", response_class=Yaml)
def export_template_as_yaml(
    caller: Viewer, key: str, version: Which | None = None, owner: str | None = None
) -> Yaml:
    return Yaml(yamltext.dump(_export(caller, key, version, owner)))


def _export(caller: Caller, key: str, version: Which | None, owner: str | None) -> Object:
    template = caller.wf.definitions.export(key, version, owner)
    if (graph := graph_for(caller, template["graph"])) is not template["graph"]:
        template |= {"graph": graph, "source": {"checksum": checksum(graph)}}
    return template


def _read(caller: Caller, source: TemplateSource) -> Object:
    given, settings = one_of(source, "template", "text"), caller.wf.runtime.settings
    if isinstance(given, str):
        name = Path(f"template.{source.format}")  # for messages; nothing is opened
        given = Document(name, settings, given.encode()).value
    if not isinstance(given, dict):  # the interface would take text for the name of a file
        raise StepwellError("invalid_template", "the text must hold an object")
    return plain_object(given, "the template", "invalid_template", settings.max_request_bytes)
