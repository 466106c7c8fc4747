"""State machines behind `transition`, and forms."""

from collections.abc import Callable, Mapping
from typing import Any

from stepwell.workflows.features.lifecycles.machines import LifecycleAdapter, Move, declare
from stepwell.workflows.features.lifecycles.registry import Lifecycles

from .tenancy import Scoped


class LifecycleSetup(Scoped):
    def lifecycle(
        self,
        subject_type: str,
        field: str | None = None,
        transitions: Mapping[str, tuple[Any, Any]] | None = None,
        *,
        name: str | None = None,
        guard: Callable[[Move], object] | None = None,
        adapter: LifecycleAdapter | None = None,
    ) -> None:
        """Declare a state machine on a subject's field, or register the host's own as `adapter`.

        `transitions` maps each name to (from, to), where `from` may be a list. A transition is
        made only if `guard(move)` gives True. `name` is by default the field's.
        """
        source = self.runtime.subjects.source(subject_type)
        declared = declare(source, name, field, transitions, guard, adapter)
        self.runtime.feature(Lifecycles).add(declared)

    def form(self, name: str, schema: Mapping[str, Any]) -> None:
        """Register a JSON Schema (draft 2020-12) for a manual trigger or a form step to name."""
        from stepwell.workflows.features.lifecycles.forms import (
            Forms,  # jsonschema is slow to import
        )

        self.runtime.feature(Forms).add(name, schema)
