"""Graphs and looks that the flow control tests share."""

from datetime import timedelta

import pytest

from tests.support.graphs import chain, node, publish

SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})
ACCOUNT = {"trigger": "manual", "inputs": [{"name": "account", "type": "string"}]}

SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
POSTGRES = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def flow(wf, *nodes, key="flow", trigger=None, subject_type=None, **settings):
    return publish(wf, key, chain(*nodes, trigger=trigger, settings=settings), subject_type)


def start(wf, count, key="flow", **arguments):
    return [wf.start(key, **arguments).id for _ in range(count)]


def standing(wf, ids):
    """Each one's status, or "held"."""
    return ["held" if each.held_by else each.status for each in map(wf.instances.get, ids)]
