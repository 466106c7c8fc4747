"""Fills this feature's tables, for the tests of pruning and erasure."""

from tests.support.graphs import chain, node, publish


def register(wf):
    @wf.celery.task(name="shop.label", shared=False)
    def label(text):
        return text

    wf.allow_task(label, shared=True)


def furnish(own, harness, subject, text):
    if "labels" not in [each.key for each in own.definitions.list()]:
        call = {"task": "shop.label", "args": [{"ref": "subject.text"}]}
        publish(own, "labels", chain(node("label", "stepwell.task", call)), subject[0])
    own.start("labels", subject)
