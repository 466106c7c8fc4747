import pytest

from stepwell import StepwellError
from stepwell.workflows.store import audit
from tests.support.graphs import node

WAIT = node("wait", "wait", {"event": "go", "match": "any"})


def refused(code, cause=""):
    return pytest.raises(StepwellError, match=f"(?s)^{code}: .*{cause}")


def audited(wf, key):
    """Oldest first."""
    with wf.runtime.transaction() as tx:
        rows = audit.find(tx, {"definition": key}, None, 100)
    return [(row.action.removeprefix("definition."), row.user_id, row.reason) for row in rows[::-1]]


def starts(key):
    return node("child", "start_workflow", {"definition": key})
