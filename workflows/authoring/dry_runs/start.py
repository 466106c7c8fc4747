"""What a dry run starts from: the graph, the data and the assumptions, all checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypedDict

import msgspec

from ...engine.runtime import Runtime
from ...engine.start import calls, starts
from ...engine.state.changes import checked_fields
from ...engine.state.program import Program
from ...language.arguments import instant, optional
from ...language.conditions import holds
from ...language.errors import StepwellError, did_you_mean
from ...language.graph import Node
from ...language.jsondata import plain_object, shown
from ...language.names import ERROR
from ...language.schedule import schedule_of
from ...language.templates import Template, is_bare_graph
from ...language.validation import ChildDefinition, Report
from ...store import definitions
from ...store.keys import new_id
from ...store.rows import Origin, State
from ...subjects.sources import Reader
from ..definitions import editing, files
from ..definitions.lookup import Validator
from .attempt import DryAttempt, SubjectCopy
from .views import DryRun

Definition = str | Mapping[str, Any] | PathLike[str]


class Options(TypedDict, total=False):
    fields: Mapping[str, Any] | None  # a sample subject's, or laid over the real one's
    event: str | None
    payload: Mapping[str, Any] | None
    outputs: Mapping[str, Mapping[str, Any]] | None  # by node, for steps that are not run
    now: datetime | None
    user: object
    owner: object
    version: int | str | None  # a number, or "draft"
    subject_type: str | None  # of a bare graph


class NotStarted(Exception):
    def __init__(self, reason: str, report: Report) -> None:
        valid = reason != "invalid_graph"
        ended_by: Any = "not_started" if valid else "invalid"
        self.result = DryRun(report, valid=valid, reason=reason, ended_by=ended_by)


@dataclass(frozen=True, slots=True)
class Start:
    runtime: Runtime
    program: Program
    origin: Origin
    subject: SubjectCopy | None
    report: Report
    assume: dict[str, list[str]]  # an outcome for each visit; the last repeats
    outputs: dict[str, dict[str, Any]]

    def state(self) -> State:
        trigger = self.program.graph.trigger
        counts: dict[str, Any] = {
            **dict.fromkeys(("revision", "nudges", "chain", "retries"), 0),
            **dict.fromkeys(("steps", "visit", "attempt", "first_attempt"), 1),
            **dict.fromkeys(("paused", "running", "alone"), False),
        }
        return State(
            id=self.origin.root_id,
            status="running",
            mark=self.origin.created_at,
            node=trigger.id,
            step_type=trigger.type,
            queue=self.program.queue(trigger),
            **counts,
        )

    def outcomes(self, node: Node) -> tuple[str, ...]:
        step = self.program.catalogue.get(node.type)
        assert step is not None
        return (*step.outcomes(node.config), *([ERROR] if self.program.catches(node) else ()))


def prepare(
    runtime: Runtime,
    reader: Reader,
    definition: Definition,
    subject: object,
    input: object,
    assume: object,
    options: Options,
) -> Start:
    """Raises `NotStarted` where a real start would be refused for its data, or skipped."""
    for name in options.keys() - Options.__annotations__.keys():
        hint = did_you_mean(name, Options.__annotations__)
        raise StepwellError("invalid_argument", f'a dry run takes no "{name}"{hint}')
    try:
        found, owner = calls.subject_and_owner(runtime, reader, subject, options.get("owner"))
    except StepwellError as error:
        if error.code != "subject_owner_mismatch":
            raise
        raise NotStarted("owner_mismatch", files.report_of(error)) from error
    template, defined_by, report = _checked(runtime, definition, owner, options)
    if not report.valid:
        raise NotStarted("invalid_graph", report)
    program = runtime.compile(template.graph, defined_by)
    copy = SubjectCopy.of(found) if found else None
    copy = _with_fields(runtime, copy, template.subject_type, owner, options.get("fields"))
    now, trigger = _trigger(runtime, program, options)
    user = optional(options.get("user"), "user") or None
    request = starts.Start(template.key, program.graph.trigger_kind, owner, copy, user=user)
    about: Any = SimpleNamespace(key=template.key, subject_type=template.subject_type or "")
    starts.check(program, about, request)
    try:
        limit = runtime.settings.max_payload_bytes
        request.input = plain_object(input, "input", "invalid_trigger_input", limit, decimals=True)
        given = starts.checked_input(runtime, program, request) if request.kind == "manual" else {}
    except StepwellError as error:
        raise NotStarted("invalid_input", files.report_of(error)) from error
    origin = Origin(
        definition=template.key,
        version_id="",
        owner=owner,
        subject_type=copy.type if copy else "",
        subject_id=copy.id if copy else "",
        starter=user,
        input=given,
        trigger=trigger,
        parent_id=None,
        awaited=False,
        root_id=new_id(),
        depth=0,
        created_at=now,
    )
    start = Start(runtime, program, origin, copy, report, {}, {})
    _read_assumptions(start, assume, options.get("outputs"))
    attempt = DryAttempt(runtime, program, origin, start.state(), {}, copy, now)
    config = attempt.node.config
    conditions = (config.get("condition"), config.get("for_each", {}).get("where"))
    with attempt.entered():
        if not all(holds(each, attempt.scope()) for each in conditions if each is not None):
            raise NotStarted("condition_false", report)
        if program.graph.deadline:
            expires_at = attempt.scope().after(now, program.graph.deadline)
            start = replace(start, origin=msgspec.structs.replace(origin, expires_at=expires_at))
    return start


def _checked(
    runtime: Runtime, definition: Definition, owner: str, options: Options
) -> tuple[Template, str, Report]:
    """The template, the owner whose definition it is, and what publishing would say of it."""
    beside: dict[str, ChildDefinition] = {}
    document = None
    if isinstance(definition, str):
        template, owner = _stored(runtime, definition, owner, options.get("version"))
    else:
        written: Any = definition
        if isinstance(definition, PathLike):
            document = files.Document.read(Path(definition), runtime.settings)
            written = document.value
            for loaded in files.load(document.file.parent, runtime.settings):
                if loaded.template:  # its children may not have been synced either
                    beside[loaded.key] = ChildDefinition(loaded.template.subject_type, None)
        if is_bare_graph(written):
            template = Template("graph", "", options.get("subject_type"), None, written)
        else:
            template = files.load_one(definition, runtime.settings).require()
    validator = Validator(runtime, owner, runtime.transaction, beside)
    report = validator.validate(template.graph, template.subject_type, template.key)
    return template, owner, document.located(report) if document else report


def _stored(runtime: Runtime, key: str, owner: str, wanted: object) -> tuple[Template, str]:
    """By default the version that a start would run, or the draft if there is none."""
    with runtime.transaction() as tx:
        row = starts.find_definition(tx, key, owner)
        if wanted is not None and owner:  # an owner's own draft is not in effect yet
            row = definitions.get(tx, key, owner) or row
        graph = editing.version(tx, row, wanted).graph
    return Template(key, row.name, row.subject_type or None, None, graph), row.owner


def _with_fields(
    runtime: Runtime, copy: SubjectCopy | None, subject_type: str | None, owner: str, fields: object
) -> SubjectCopy | None:
    if subject_type is None:
        if fields:
            raise StepwellError("subject_type_mismatch", "the definition takes no subject's fields")
        return copy
    source = runtime.subjects.source(subject_type)
    given = checked_fields(runtime, source, fields)
    sample = SubjectCopy(subject_type, "sample", owner, given, source.fields, is_sample=True)
    return replace(copy or sample, written=given)


def _trigger(
    runtime: Runtime, program: Program, options: Options
) -> tuple[datetime, dict[str, Any]]:
    """When the run begins, and what `trigger.*` holds."""
    graph, given_time, event = program.graph, options.get("now"), options.get("event")
    now = runtime.clock.now() if given_time is None else instant(given_time, "now")
    limit = runtime.settings.max_payload_bytes
    payload = plain_object(options.get("payload"), "payload", "invalid_payload", limit)
    kind, awaited = graph.trigger_kind, graph.trigger.config.get("event")
    if event is not None and (kind, awaited) != ("event", event):
        raise StepwellError(
            "trigger_mismatch", f"the event {shown(event)} does not start this graph"
        )
    if payload and kind not in ("event", "webhook"):
        raise StepwellError("trigger_mismatch", f"a {kind} trigger takes no payload")
    if kind == "schedule":
        schedule = schedule_of(graph)
        slot = now if schedule.latest(now) == now else schedule.after(now)
        return slot, schedule.trigger_data(slot)
    data: dict[str, Any] = {
        "event": {"event": awaited, "payload": payload},
        "webhook": {"payload": payload},
    }
    return now, data.get(kind, {})


def _read_assumptions(start: Start, assume: object, outputs: object) -> None:
    nodes, limit = start.program.graph.nodes, start.runtime.settings.max_payload_bytes
    assumed = plain_object(assume, "assume", "invalid_argument", limit)
    given = plain_object(outputs, "outputs", "invalid_argument", limit)
    for name in (assumed.keys() | given.keys()) - nodes.keys():
        message = f"there is no node {shown(name)}{did_you_mean(name, nodes)}"
        raise StepwellError("invalid_argument", message)
    for name, value in assumed.items():
        known = start.outcomes(nodes[name])
        start.assume[name] = value if isinstance(value, list) and value else [value]
        for outcome in start.assume[name]:
            if outcome not in known:
                hint = did_you_mean(outcome, known) or f"; it has {', '.join(known) or 'none'}"
                raise StepwellError(
                    "unknown_outcome", f"{name} has no outcome {shown(outcome)}{hint}"
                )
    for name, output in given.items():
        start.outputs[name] = plain_object(output, f"outputs.{name}", "invalid_argument", limit)
