"""Fills this feature's tables, for the tests of pruning and erasure."""

from tests.support.graphs import chain, publish

from .support import fanning


def register(wf):
    pass


def furnish(own, harness, subject, text):
    if "fans" not in [each.key for each in own.definitions.list()]:
        publish(own, "fanned", chain())
        publish(
            own, "fans", fanning(definition="fanned", items=[{"ref": "subject.text"}]), "ticket"
        )
    own.start("fans", subject)
