"""What the approval page says of an open approval, as plain text."""

from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

from stepwell.workflows.approvals.views import Approval, HistoryEntry
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.sources import Reader
from stepwell.workflows.language.fields import Field, read_value
from stepwell.workflows.people.directory import Directory
from stepwell.workflows.store import instances

MAX_VALUE = 10_000  # characters shown of one field

_ACTIONS = {
    "delegated": "delegated to",
    "reassigned": "reassigned this to",
    "short_handed": "too few approvers were left to decide",
}


def details(runtime: Runtime, approval: Approval, user_id: str) -> dict[str, Any]:
    words, subject = _Words(runtime, approval), approval.subject
    about = {"Step": _label(approval.node)}
    if approval.stage_count > 1:
        position = f"{approval.stage_number} of {approval.stage_count}"
        about["Stage"] = f"{approval.stage} ({position})" if approval.stage else position
    about["Deadline"] = words.moment(approval.expires_at) if approval.expires_at else "None"
    return {
        "title": approval.title,
        "about": [{"label": label, "value": value} for label, value in about.items()],
        "subject": subject and f"{_label(subject[0])} {subject[1]}",
        "fields": subject and words.fields(*subject),
        "history": [words.entry(entry) for entry in approval.history],
        "user": words.name(user_id),
        "stage": approval.stage_number,
    }


class _Words:
    """Writes values as the approval's graph reads them: for its owner and in its time zone."""

    def __init__(self, runtime: Runtime, approval: Approval) -> None:
        self._runtime = runtime
        self._owner = approval.owner or ""
        self._zone = _zone(runtime, approval.instance_id)

    def name(self, user_id: str) -> str:
        user = self._runtime.feature(Directory).user(user_id, self._owner)
        return (user and user.name) or user_id

    def moment(self, instant: datetime) -> str:
        local = instant.astimezone(self._zone)
        return f"{_day(local)}, {local:%H:%M %Z}"

    def entry(self, entry: HistoryEntry) -> dict[str, str | None]:
        what = _ACTIONS.get(entry.action, entry.action)
        return {
            "who": entry.user and self.name(entry.user),
            "what": what if entry.user else _label(what),
            "to": ", ".join(map(self.name, entry.to)) or None,
            "when": self.moment(entry.at),
            "comment": entry.comment,
        }

    def fields(self, subject_type: str, subject_id: str) -> list[dict[str, str | None]] | None:
        """None once the subject is deleted, or has passed to another owner."""
        subjects = self._runtime.subjects
        with Reader(self._runtime.database) as reader:
            subject = subjects.source(subject_type).load(reader, subject_id)
            if subject is None or (self._owner and not subjects.belongs(subject, self._owner)):
                return None
            return [
                {
                    "label": field.label or _label(name),
                    "value": self._field(field, subject.raw(name)),
                }
                for name, field in subject.fields.items()
            ]

    def _field(self, field: Field, raw: object) -> str | None:
        value = read_value(field, raw, self._zone)
        if value is None:
            return None
        text = self.name(str(value)) if field.type == "party" else self._text(value)
        if len(text) > MAX_VALUE:
            return f"{text[:MAX_VALUE]}… ({len(text) - MAX_VALUE:,} more characters)"
        return text or None

    def _text(self, value: object) -> str:
        match value:
            case bool():
                return "Yes" if value else "No"
            case datetime() if value.tzinfo:
                return self.moment(value)
            case date():
                return _day(value)
            case Decimal():
                return f"{value:f}"
            case list():
                return ", ".join(map(self._text, value))
        return str(value)


def _zone(runtime: Runtime, instance_id: str) -> tzinfo:
    with runtime.transaction() as tx:
        instance = instances.get(tx, instance_id)
        assert instance is not None
        return runtime.program(tx, instance.origin.version_id).graph.zone


def _day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"


def _label(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]
