"""Tokens that may belong to someone who was deleted before tokens followed the directory."""

from collections.abc import Iterator

from ...engine.runtime import Runtime
from ...features.people.directory import Directory
from ...language.jsondata import shown
from ..tokens import holders
from ..tokens import queries as tokens
from .findings import Finding


def check_tokens(runtime: Runtime) -> Iterator[Finding]:
    if runtime.feature(Directory).find_user is None:
        return
    with runtime.database.open() as tx:
        rows = tokens.unconfirmed(tx)
    for row in rows:
        if holders.entry(runtime, row.user_id, row.owner) is None:
            whose = shown(row.user_id) + (f" of {shown(row.owner)}" if row.owner else "")
            yield Finding(
                "warning",
                "token_unconfirmed",
                f"the {row.role} {row.kind} {row.id} is from before the upgrade and still works,"
                f" but @wf.users does not know its user, {whose}",
                f"If that user has left, run `stepwell tokens revoke {row.id}`. If it is a"
                f" service, run `stepwell tokens confirm {row.id}`.",
            )
