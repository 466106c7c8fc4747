"""Fills this feature's tables, for the tests of pruning and erasure."""

from tests.support.graphs import chain, node, template


def register(wf):
    pass


def furnish(own, harness, subject, text):
    settings = {"concurrency": {"limit": 1, "key": "subject.text"}}
    wait = node("wait", "wait", {"event": "never"})
    own.definitions.sync(
        template("limited", chain(wait, settings=settings), subject[0]), publish=True
    )
    own.start("limited", subject)
