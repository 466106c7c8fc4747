import itertools

import pytest

from tests.support.graphs import chain, node, publish

PASSWORD = "opensesame"

# For what does not depend on the database.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

_keys = (f"flow{number}" for number in itertools.count())


def to(*users):
    return [{"kind": "user", "id": user} for user in users]


def notify(*users, name="hello", **config):
    return node("tell", "notify", {"notification": name, "recipients": to(*users)} | config)


def run(wf, harness, *nodes, subject_type=None, trigger=None, **start):
    key = publish(wf, next(_keys), chain(*nodes, trigger=trigger), subject_type)
    started = wf.start(key, **start)
    harness.drain()
    return wf.instances.get(started.id)


def log(wf, **filters):
    """Oldest first."""
    found = reversed(wf.notifications.deliveries(**filters))
    return [(each.recipient, each.status, each.attempts) for each in found]


def titles(wf, user, **options):
    return [each.title for each in wf.notifications.inbox(user=user, **options)]
