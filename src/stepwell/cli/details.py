"""One instance in full."""

from typing import TYPE_CHECKING, Any

from . import output
from .audit import AUDIT_HEADINGS, audit_row

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows
    from stepwell.workflows.engine.audit import AuditEntry
    from stepwell.workflows.engine.read.views import InstanceView, StepRun
    from stepwell.workflows.store.rows import Failure

_MOST = 10_000
_CHILDREN_SHOWN = 50


def instance_json(wf: "Workflows", instance: "InstanceView") -> dict[str, Any]:
    more = {
        "path": instance.path,
        "output": instance.output,
        "steps": instance.steps,
        "escalations": instance.escalations,
        "approvals": wf.approvals.of_instance(instance.id),
        "children": _children(wf, instance, _MOST),
        "audit": _audit(wf, instance),
    }
    return {**output.jsonable(instance), **output.jsonable(more)}


def print_instance(wf: "Workflows", instance: "InstanceView") -> None:
    facts: dict[str, output.Part] = {
        "Instance": instance.id,
        "Definition": f"{instance.definition}, version {instance.version}",
        "Status": output.status(instance.status),
        "Node": instance.node,
        "Failure": fault(instance.failure),
        "Details": _brief(instance.failure.details if instance.failure else None),
        "Reason": instance.cancel_reason,
        "Now": None if instance.ended_at else instance.summary,
        "Stalled": instance.stalled,
        "Overdue": instance.overdue,
        "Subject": ":".join(instance.subject or ()),
        "Owner": instance.owner,
        "User": instance.user,
        "Key": instance.key,
        "Parent": instance.parent_id,
        "Input": _brief(instance.input),
        "Output": _brief(instance.output),
        "Trigger": _brief(instance.trigger),
        "Started": output.moment(instance.created_at),
        "Ended": output.moment(instance.ended_at),
    }
    output.table(None, (((name, "bold"), fact) for name, fact in facts.items() if fact))
    _section(
        ["STEP", "TYPE", "ATTEMPT", "STATUS", "STARTED", "TOOK", "RESULT"],
        [_step_row(step) for step in instance.steps],
    )
    _section(
        ["ESCALATION AT", "LEVEL", "FIRED", "ERROR"],
        [
            [
                _visit(each.node, each.visit),
                str(each.level),
                output.moment(each.at),
                fault(each.error),
            ]
            for each in instance.escalations
        ],
    )
    _section(
        ["APPROVAL", "STATUS", "STAGE", "NEEDS", "UNDECIDED", "HISTORY"],
        [
            [
                each.id,
                each.status,
                each.stage or f"{each.stage_number} of {each.stage_count}",
                str(each.needed),
                ", ".join(each.approvers),
                ", ".join(f"{entry.user or ''} {entry.action}".strip() for entry in each.history),
            ]
            for each in wf.approvals.of_instance(instance.id)
        ],
    )
    children = _children(wf, instance, _CHILDREN_SHOWN + 1)
    _section(
        ["CHILD", "DEFINITION", "STATUS", "NODE"],
        [
            [child.id, child.definition, output.status(child.status), child.node]
            for child in children[-_CHILDREN_SHOWN:]
        ],
    )
    if len(children) > _CHILDREN_SHOWN:
        output.say(f"These are its latest children; for all: stepwell list --parent {instance.id}")
    _section(AUDIT_HEADINGS, [audit_row(each) for each in _audit(wf, instance)])


def fault(failure: "Failure | None") -> str:
    return f"{failure.code}: {failure.message}" if failure else ""


def _children(wf: "Workflows", instance: "InstanceView", most: int) -> list["InstanceView"]:
    return wf.instances.list(parent=instance.id, limit=most)[::-1]


def _audit(wf: "Workflows", instance: "InstanceView") -> list["AuditEntry"]:
    return wf.audit.list(instance=instance.id, limit=_MOST)[::-1]


def _step_row(step: "StepRun") -> list[output.Part]:
    took = step.finished_at - step.started_at if step.finished_at and step.started_at else None
    outcome = "" if step.outcome == "next" or step.type == "end" else step.outcome or ""
    data = "" if step.type == "trigger" else _brief(step.output, 60)
    return [
        _visit(step.node, step.visit),
        step.type,
        str(step.attempt),
        output.status(step.status),
        output.moment(step.started_at),
        None if took is None else f"{took.total_seconds():.2f}s",
        fault(step.error) or f"{outcome} {data}".strip(),
    ]


def _visit(node: str, visit: int) -> str:
    return node if visit == 1 else f"{node} #{visit}"


def _brief(data: dict[str, Any] | None, most: int = 200) -> str:
    return output.brief(data, most) if data else ""


def _section(headings: list[str], rows: list[list[output.Part]]) -> None:
    if rows:
        output.say()
        output.table(headings, rows)
