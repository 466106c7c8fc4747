"""An application that reads and writes its database as it is imported, before the pool forks."""

from tests.support.graphs import chain, node, template

from .plain import wf

wf.definitions.sync(template("at-import", chain(node("pay", "t.pay"))), publish=True)
wf.start("at-import", key="at-import")
