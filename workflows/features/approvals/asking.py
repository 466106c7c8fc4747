"""Telling people that they are asked."""

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ..notifications.sending import send
from ..notifications.templates import Templates
from ..people.directory import User
from .ballot import Ballot
from .kinds import APPROVAL
from .links import links_for
from .queries import StoredRound

_TITLE = "Approval needed: {{ title }}"
_BODY = """\
You are asked to approve or reject {{ title }}\
{% if subject_type %} for {{ subject_type }} {{ subject_id }}{% endif %}\
{% if stage %} ({{ stage }}){% endif %}.
{% if expires_at %}It expires at {{ expires_at }}.
{% endif %}{% if link %}Decide here: {{ link }}{% else %}Approval: {{ approval_id }}{% endif %}\
{% if comment %}
The sender's comment: "{{ comment }}"{% endif %}"""


def register_template(runtime: Runtime) -> None:
    runtime.feature(Templates).register(
        APPROVAL.notification, title=_TITLE, body=_BODY, replaceable=True
    )


def tell(
    runtime: Runtime,
    tx: Transaction,
    row: StoredRound,
    ballot: Ballot,
    users: list[User],
    sender: str | None,
    comment: str | None,
) -> None:
    kind = ballot.kind
    linked = [user.id for user in users] if kind is APPROVAL else []
    links = links_for(runtime, tx, row.id, linked, row.owner)
    data = {
        f"{kind.name}_id": row.id,
        "title": row.title,
        "stage": ballot.stage.name,
        "subject_type": row.subject_type or None,
        "subject_id": row.subject_id or None,
        "expires_at": row.expires_at and row.expires_at.isoformat(timespec="seconds"),
        "comment": comment and " ".join(comment.split()),  # so that it cannot pose as another line
    }
    send(
        runtime,
        tx,
        kind.notification,
        users,
        owner=row.owner,
        instance_id=row.instance_id,
        data=data,
        personal=(lambda user: {"link": links.get(user.id)}) if kind is APPROVAL else None,
        sender=sender,
    )
