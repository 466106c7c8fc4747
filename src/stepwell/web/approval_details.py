"""What the approval page says of an open approval, as plain text."""

from typing import Any

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.features.approvals.views import Approval, HistoryEntry

from .approval_changes import rows, seen
from .words import Shown, Words, label

_ACTIONS = {
    "delegated": "delegated to",
    "reassigned": "reassigned this to",
    "short_handed": "too few approvers were left to decide",
}


def details(
    runtime: Runtime, approval: Approval, shown: Shown, user_id: str, earlier: str
) -> dict[str, Any]:
    """`earlier` is the `seen` of the page on which the user has just answered, if any."""
    with runtime.transaction() as tx:
        words = Words(runtime, tx, approval.instance_id)
    about = {"Step": label(approval.node)}
    if approval.stage_count > 1:
        position = f"{approval.stage_number} of {approval.stage_count}"
        about["Stage"] = f"{approval.stage} ({position})" if approval.stage else position
    about["Deadline"] = words.moment(approval.expires_at) if approval.expires_at else "None"
    return {
        "title": approval.title,
        "about": [{"label": name, "value": value} for name, value in about.items()],
        "subject": shown.subject,
        "fields": shown.fields and rows(shown.fields, earlier),
        "digest": shown.digest,
        "seen": seen(shown.fields or []),
        "history": [_entry(words, entry) for entry in approval.history],
        "user": words.name(user_id),
        "stage": approval.stage_number,
    }


def _entry(words: Words, entry: HistoryEntry) -> dict[str, str | None]:
    what = _ACTIONS.get(entry.action, entry.action)
    return {
        "who": entry.user and words.name(entry.user),
        "what": what if entry.user else label(what),
        "to": ", ".join(map(words.name, entry.to)) or None,
        "when": words.moment(entry.at),
        "comment": entry.comment,
    }
