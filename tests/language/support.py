"""Small graphs, a lookup and records that need no database."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.fields import Field, declare_fields
from stepwell.workflows.language.graph import GRAPH_SCHEMA, compile_graph
from stepwell.workflows.language.limits import Limits
from stepwell.workflows.language.scope import Scope
from stepwell.workflows.language.validation import validate
from stepwell.workflows.steps.catalogue import Catalogue
from stepwell.workflows.steps.context import StepContext

LIMITS = Limits()
NOW = datetime(2027, 1, 8, 14, 0, tzinfo=UTC)  # a Friday
ORDER = declare_fields(
    {
        "code": Field("string", writable=True),
        "count": Field("integer", writable=True),
        "total": Field("decimal", writable=True),
        "rush": Field("boolean", writable=True),
        "due_on": Field("date", writable=True),
        "paid_at": Field("datetime", writable=True),
        "state": Field("enum", options=["new", "done"], writable=True),
        "city": Field("string", path="address.city", writable=True),
        "tags": "list",
        "buyer": "party",
    }
)


@dataclass
class App:
    subjects: dict = field(default_factory=lambda: {"order": ORDER})
    with_owner: tuple = ()
    definitions: dict = field(default_factory=dict)
    catalogue: Catalogue = field(default_factory=lambda: Catalogue(LIMITS))

    def subject_types(self):
        return self.subjects.keys()

    def subject_fields(self, type):
        return self.subjects[type]

    def subject_has_owner(self, type):
        return type in self.with_owner

    def owner_fields(self):
        return {"plan": Field("string")}

    def definition_keys(self):
        return self.definitions.keys()

    def definition(self, key):
        return self.definitions.get(key)

    def names(self, kind):
        return None

    def allows(self, step_type):
        return True

    def validate(self, document, subject_type="order", **options):
        return validate(document, subject_type=subject_type, lookup=self, limits=LIMITS, **options)


@dataclass
class Row:
    values: dict
    fields: dict = field(default_factory=lambda: ORDER)

    def raw(self, name):
        return self.values.get(name)


def graph_of(type=None, config=None, outcomes=("next",), *, trigger=None, settings=None, **node):
    """start -> work -> done, with an edge for each outcome; without a type, start -> done."""
    nodes = [
        {"id": "start", "type": "trigger", "config": {"trigger": "manual", **(trigger or {})}},
        {"id": "done", "type": "end"},
    ]
    edges = [{"from": "start", "to": "work" if type else "done"}]
    if type:
        nodes.insert(1, {"id": "work", "type": type, "config": config or {}, **node})
        edges += [{"from": "work", "to": "done", "outcome": name} for name in outcomes]
    return {"schema": GRAPH_SCHEMA, "settings": settings or {}, "nodes": nodes, "edges": edges}


def scope_of(document=None, *, zone="UTC", now=NOW, subject=None, outputs=None, **data):
    return Scope(
        compile_graph(document or graph_of("loop", {"max": 1}), zone),
        now,
        subject=None if subject is None else Row(subject),
        output=(outputs or {}).get,
        **{"input": {}, "trigger": {}, **data},
    )


def context_of(document, node="work", *, visit=1, signal=None, host=None, **data):
    scope = scope_of(document, **data)
    return StepContext(
        scope,
        scope.graph.nodes[node],
        host,
        instance_id="01ARZ3NDEKTSV4RRFFQ69G5FAV",
        visit=visit,
        attempt=1,
        signal=signal,
        subject=None,
        subject_type=None,
        subject_id=None,
        owner=None,
        actor=None,
    )


def clause(field, op, value=..., **more):
    return {"field": field, "op": op, **({} if value is ... else {"value": value}), **more}


def instant(text):
    return datetime.fromisoformat(text)


def codes(report):
    return [issue.code for issue in report.errors]


def quick(examples):
    """Hypothesis settings that try the same examples on every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def refused(code, *parts):
    """Expect a StepwellError with this code, whose message has each of `parts`."""
    with pytest.raises(StepwellError) as caught:
        yield caught
    assert caught.value.code == code
    for part in parts:
        assert part in caught.value.message
