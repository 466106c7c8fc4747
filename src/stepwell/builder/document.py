"""A flow's envelope and settings, and the document that its nodes and edges add up to."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from stepwell.workflows.language.graph import GRAPH_SCHEMA
from stepwell.workflows.language.jsondata import plain
from stepwell.workflows.language.schemas import TEMPLATE_SCHEMA

from .nodes import Node, Step
from .parts import Escalation, Retry
from .values import Duration, given


class Options(TypedDict, total=False):
    """What any node takes beside its config."""

    retry: Retry
    ui: Mapping[str, object]


class WaitingOptions(Options, total=False):
    escalations: Sequence[Escalation]


class Document:
    def __init__(
        self,
        key: str,
        name: str | None = None,
        *,
        subject_type: str | None = None,
        description: str | None = None,
        timezone: str | None = None,
        calendar: str | None = None,
        actor: Literal["system", "on_behalf_of"] | None = None,
        max_steps: int | None = None,
        retry: Retry | None = None,
        one_per_subject: Literal["skip", "queue", "replace"] | None = None,
        concurrency: int | Mapping[str, object] | None = None,
        rate: int | Mapping[str, object] | None = None,
        deadline: Duration | None = None,
        debounce: str | Mapping[str, object] | None = None,
        priority: int | None = None,
    ) -> None:
        self.key = key
        self.subject_type = subject_type
        self._about = given(name=name or key, subject_type=subject_type, description=description)
        self._settings = given(
            timezone=timezone,
            calendar=calendar,
            actor=actor,
            limits=given(max_steps=max_steps) or None,
            retry=retry,
            one_per_subject=one_per_subject,
            concurrency=concurrency,
            rate=rate,
            deadline=deadline,
            debounce=debounce,
            priority=priority,
        )
        self._nodes: list[dict[str, Any]] = []
        self._edges: list[dict[str, str]] = []

    def graph(self) -> dict[str, Any]:
        """For `wf.validate`. Nodes and edges are in the order in which they were made."""
        settings = {"settings": self._settings} if self._settings else {}
        graph = {"schema": GRAPH_SCHEMA, **settings, "nodes": self._nodes, "edges": self._edges}
        copy: dict[str, Any] = plain(graph, "graph", "invalid_flow")
        return copy

    def template(self) -> dict[str, Any]:
        """For `wf.definitions.sync`."""
        definition = {"key": self.key, **self._about}
        return {"schema": TEMPLATE_SCHEMA, "definition": definition, "graph": self.graph()}

    def _node(self, id: str, type: str, config: dict[str, Any], options: Options) -> Node[Any]:
        self._nodes.append(given(id=id, type=type, config=config or None) | given(**options))
        return Node(id, self._edges)

    def _step(
        self, id: str, type: str, config: dict[str, Any], options: Options, usual: str | None = None
    ) -> Step[Any]:
        self._node(id, type, config, options)
        return Step(id, self._edges, usual)
