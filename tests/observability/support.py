import pytest
from prometheus_client.parser import text_string_to_metric_families

from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.process import Worker

MARKER = "hunter2-" + "9f3a7c"  # in two parts, since a traceback quotes the source

# For a test that is the one to prove a statement, a lock or a transaction.
on_both_databases = pytest.mark.parametrize("database_url", ["postgres", "sqlite"], indirect=True)


def total(text, name, **labels):
    """The sum of the metric's samples that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"stepwell_{name}" and labels.items() <= sample.labels.items()
    )


def with_inputs(**types):
    """A manual trigger's config."""
    inputs = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"trigger": "manual", "inputs": inputs}


def run_as_a_pool_would(wf, *ids):
    wf.runtime.local(Worker).answer(ids, Source(wf.fleet.trace, "stepwell"))
