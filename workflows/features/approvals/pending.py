"""Finding the rounds that a user can decide now."""

import logging
from collections import defaultdict
from functools import cache, partial

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ..people.directory import Directory
from . import queries
from .kinds import Kind
from .roster import Hooks, Roster
from .rounds import Round

log = logging.getLogger("stepwell")


def pending(
    runtime: Runtime,
    tx: Transaction,
    kind: Kind,
    user: str,
    owner: str | None,
    after: str,
    limit: int,
) -> list[Round]:
    """Oldest first. The indexes propose rounds, and the test that `decide` makes confirms them."""
    roster = cache(partial(Roster, runtime))
    if owner is not None:
        with runtime.acting_for(owner):
            if roster(owner).user(user) is None:
                return []
    parties: dict[str, list[str] | None] = {
        queries.party("user", user, kind.name): None if owner is None else [owner]
    }
    for role, owners in _roles_of(runtime, tx, kind, user, owner).items():
        parties[queries.party("role", role, kind.name)] = owners
    found: list[Round] = []
    size = limit
    while True:
        proposed = {
            approval_id
            for party, owners in parties.items()
            for approval_id in queries.asking(tx, party, owners, user, after, size)
        }
        page = sorted(proposed)[:size]
        for row in queries.listed(tx, page):
            round = Round(runtime, tx, row, roster(row.owner))
            with runtime.acting_for(row.owner):
                if round.status == "pending" and round.roster.seat(round.ballot, user):
                    found.append(round)
        if len(found) >= limit or len(page) < size:
            return found[:limit]
        after, size = page[-1], max(size, 500)


def _roles_of(
    runtime: Runtime, tx: Transaction, kind: Kind, user: str, owner: str | None
) -> dict[str, list[str]]:
    """The user's roles, each with the owners for whom they hold it."""
    directory, roles_of = runtime.feature(Directory), runtime.feature(Hooks).roles_of
    held = defaultdict(list)
    if roles_of and owner is None:
        for role, whose in roles_of(user) or ():
            held[role].append("" if whose is None else str(whose))
    elif directory.find_members:
        for role, owners in queries.roles(tx, owner).items():
            for whose in owners:
                try:
                    with runtime.acting_for(whose):
                        if user in directory.members(role, whose):
                            held[role].append(whose)
                except Exception:  # the role may be long gone, or only another owner's
                    asked = queries.party("role", role, kind.name)
                    if queries.asking(tx, asked, [whose], user, "", 1):
                        if owner is not None:
                            raise
                        log.exception("The role %s of %s is left out", role, whose or "nobody")
    return held
