"""Starting a child instance, from a node or from an escalation."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..language.errors import StepwellError
from ..language.graph import config_of, declared_inputs
from ..language.jsondata import plain, shown
from ..language.schemas import Schema, any_object, closed, of_type, record, shared, text
from ..language.validation import ChildDefinition, NodeCheck
from ..language.values import as_key, is_reference
from .context import StepContext
from .contract import EscalationAction, StepType
from .results import Complete, Fail, Result, StartChild

_ENDINGS = ("completed", "failed", "cancelled")

CHILD_KEYS: dict[str, Schema] = {
    "definition": text(100),
    "subject": {
        "anyOf": [{"const": "same"}, {"type": "null"}, closed({"field": shared("field")}, "field")],
        "default": "same",
        "description": '"same", null or {"field": path}',
    },
    "input": {**any_object(), "additionalProperties": shared("value")},
}


class StartWorkflow(StepType):
    key = "start_workflow"
    label = "Start workflow"
    description = "Starts another definition as a child, and can wait for its end."
    group = "action"
    icon = "workflow"
    symbol = "child"
    reads_only_config = True
    only_receives = True
    all_outcomes = ("started", *_ENDINGS)
    optional_outcomes = ("cancelled",)
    outcomes_vary = True
    config_schema = closed(
        {**CHILD_KEYS, "wait": {"type": "boolean", "default": False}}, "definition"
    )
    config_help: Mapping[str, str] = {
        "definition": "The key of a definition with a manual trigger.",
        "input": "The child's inputs.",
        "wait": "Leaves by completed, failed or cancelled at the child's end, not by started.",
    }
    output_schema = record({"instance": of_type("string")}, {"output": of_type("object")})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"start {config['definition']}{' and wait' if config.get('wait') else ''}"

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        return _ENDINGS if config.get("wait") else ("started",)

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_child(config, check, awaited=config.get("wait", False))

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        try:
            return child_of(config, ctx, wait=config.get("wait", False))
        except StepwellError as error:  # as a result, which a dry run's `assume` can overrule
            return Fail(error.code, error.message, details=error.details)

    def resume(self, ctx: StepContext) -> Result:
        if ctx.signal is None or ctx.signal.kind != "child":
            return self.default_resume(ctx)
        status, output = ctx.signal.payload.get("status"), ctx.signal.payload.get("output")
        outcome = str(status) if status in _ENDINGS else "failed"
        return Complete(outcome, {"output": output} if output else {})


class StartWorkflowAction(EscalationAction):
    key = "start_workflow"
    label = "Start workflow"
    description = "Starts another definition on the same subject, without input or waiting."
    config_schema = closed({"type": {"const": key}, "definition": text(100)}, "type", "definition")
    config_help = StartWorkflow.config_help

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"start {config['definition']}"

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        _check_definition(config["definition"], "same", (), (), check)

    def effect(self, config: Mapping[str, Any], ctx: StepContext) -> StartChild:
        return StartChild(config["definition"])


def child_of(config: Mapping[str, Any], ctx: StepContext, *, wait: bool) -> StartChild:
    """The child that the `CHILD_KEYS` of a written config ask for."""
    given = plain(ctx.resolve(config.get("input")), "input", "invalid_trigger_input")
    if given not in (None, []) and not isinstance(given, dict):
        raise StepwellError("invalid_trigger_input", f"input must be an object, not {shown(given)}")
    child = StartChild(config["definition"], input=given or {}, wait=wait)
    subject = config.get("subject", "same")
    if subject is None:
        child.subject = "none"
    elif subject != "same":
        path = subject["field"]
        child.subject, child.subject_id = "field", subject_id_of(ctx.field(path), path)
    return child


def subject_id_of(value: object, what: str) -> str:
    subject_id = as_key(value)
    if not subject_id or isinstance(value, bool):
        message = f"{what} is {shown(value)}, not the id of the child's subject"
        raise StepwellError("subject_missing", message)
    return subject_id


def check_child(
    config: Mapping[str, Any], check: NodeCheck, *, awaited: bool, offered: Collection[str] = ()
) -> None:
    """Check the `CHILD_KEYS`. The step itself gives the inputs that are `offered`."""
    key, subject = config["definition"], config.get("subject", "same")
    given = config.get("input", {})
    check.value(given, "input")
    if isinstance(subject, dict):
        check.field(subject["field"], "subject", "field")
    _check_definition(
        key, subject, None if is_reference(given) else [*given, *offered], offered, check
    )
    if key == check.graph.key and awaited:
        message = "the definition waits for itself, which only the depth limit may stop"
        check.warning("self_start", message, "definition", definition=key)


def _check_definition(
    key: str,
    subject: object,
    given: Collection[str] | None,
    offered: Collection[str],
    check: NodeCheck,
) -> None:
    """`given` names the inputs that are passed; None if only an instance will know."""
    graph = check.graph
    if key == graph.key:
        # What is being published is what will be started; `inputs` tells if its trigger is sound.
        child = ChildDefinition(
            graph.subject_type, None if graph.inputs is None else graph.document
        )
    elif found := graph.lookup.definition(key):
        child = found
    else:
        near = check.report.near(key, graph.lookup.definition_keys())
        near = near or "; a definition can start only those of its own owner"
        message = f"there is no definition {shown(key)}{near}"
        check.error("unknown_definition", message, "definition", definition=key)
        return

    passed = graph.subject_type if subject == "same" else None
    if child.subject_type not in (None, passed) and subject in ("same", None):
        message = f"{key} needs a subject of the type {child.subject_type}, and would get "
        message += f"one of the type {passed}" if passed else "none"
        check.invalid(message, "definition", keyword="subject_type", expected=child.subject_type)
    if subject == "item" and child.subject_type is None:
        check.invalid(f"{key} takes no subject", "subject", keyword="subject_type")
    if child.graph is None:
        return
    trigger = next(config_of(node) for node in child.graph["nodes"] if node["type"] == "trigger")
    if trigger["trigger"] != "manual":
        message = f"a child needs a manual trigger, and that of {key} is {trigger['trigger']}"
        check.error("child_trigger_not_manual", message, "definition", definition=key)
    inputs = declared_inputs(trigger)
    if inputs and offered and subject != "item" and not inputs.keys() & set(offered):
        message = f"{key} declares neither {' nor '.join(offered)}, so its runs are not told theirs"
        check.warning("item_not_taken", message, "definition", definition=key)
    for name, declared in inputs.items():
        if declared.required and given is not None and name not in given:
            message = f'{key} requires the input "{name}"'
            check.error("missing_child_input", message, "input", input=name)
