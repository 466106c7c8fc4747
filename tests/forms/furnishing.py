"""Fills this feature's tables, for the tests of pruning and erasure."""

from tests.forms.desk import asking
from tests.support.graphs import publish


def register(wf):
    pass


def furnish(own, harness, subject, text):
    if "fills" not in [each.key for each in own.definitions.list()]:
        publish(own, "fills", asking(values={"city": {"ref": "subject.text"}}), "ticket")
    started = own.start("fills", subject)
    harness.drain()
    (form,) = own.forms.of_instance(started.id)
    own.forms.submit(form.id, user="ada", data={"city": text})
    harness.drain()
