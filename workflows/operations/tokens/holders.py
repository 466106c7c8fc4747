"""Whether the holder of a token or a session has left.

The directory knows neither a deleted user nor a service, so each token notes whether it ever did.
"""

import logging

from ...db.connect import DatabaseUnavailable
from ...engine.runtime import Runtime
from ...features.people.directory import Directory, User
from . import queries as tokens

log = logging.getLogger("stepwell")


def entry(runtime: Runtime, user_id: str, owner: str | None, *, known: bool = False) -> User | None:
    """Unless the directory has `known` the id, it may raise for it, as `int("ci")` would."""
    directory = runtime.feature(Directory)
    if directory.find_user is None:
        return None
    try:
        with runtime.acting_for(owner or ""):
            return directory.entry(user_id, owner or "")
    except Exception as error:
        if known or isinstance(error, DatabaseUnavailable):
            raise
        log.debug("@wf.users raised %s, so the id is taken for a service's", type(error).__name__)
        return None


def has_left(runtime: Runtime, user_id: str, owner: str | None, *, known: bool) -> bool:
    if runtime.feature(Directory).find_user is None:
        return False
    runtime.local(_Survey)
    user = entry(runtime, user_id, owner, known=known)
    if user is None:
        return known
    if not known:
        _note(runtime, user_id, owner or "")
    return not user.may_act_for(owner or "")


class _Survey:
    """Once in a process, for tokens that were made without the directory and may lie unused."""

    def __init__(self, runtime: Runtime) -> None:
        with runtime.transaction() as tx:
            unknown = tokens.unknown_holders(tx)
        for row in unknown:
            if entry(runtime, row.user_id, row.owner):
                _note(runtime, row.user_id, row.owner)


def _note(runtime: Runtime, user_id: str, owner: str) -> None:
    with runtime.transaction() as tx:
        tokens.note_known(tx, user_id, owner)
