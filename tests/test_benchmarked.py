"""The benchmark of single operations leaves none out."""

from benchmarks.operations import app, coverage
from stepwell.api.instances import Instances


def test_every_public_operation_is_timed(monkeypatch):
    assert coverage.faults(app.wf) == []
    monkeypatch.setattr(Instances, "archive", lambda self: None, raising=False)
    assert coverage.faults(app.wf) == ["the method instances.archive is not timed"]
