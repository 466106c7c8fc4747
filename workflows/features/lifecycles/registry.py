"""The registered lifecycles, and which of them a node means."""

from collections.abc import Collection
from typing import Any, cast

from ...engine.runtime import Runtime
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...steps.context import StepContext
from ...steps.set_field import SetFieldStep
from ...steps.transition import Transition
from .machines import Lifecycle, invalid
from .moving import MakeTransition, announce


class Lifecycles:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_type: dict[str, dict[str, Lifecycle]] = {}

    def add(self, lifecycle: Lifecycle) -> None:
        source, catalogue = lifecycle.source, self._runtime.catalogue
        states = cast(SetFieldStep, catalogue.get("set_field")).states
        if lifecycle.name in self._by_type.get(source.name, ()):
            raise invalid(source, f'"{lifecycle.name}" is already registered')
        if lifecycle.field:
            if other := states.get((source.name, lifecycle.field)):
                raise invalid(source, f'{lifecycle.field} is already the state of "{other}"')
            attribute = source.fields[lifecycle.field].path or lifecycle.field
            for name, field in source.fields.items():
                if (field.path or name) == attribute:  # one column may be shown under two names
                    states[source.name, name] = lifecycle.name
        self._by_type.setdefault(source.name, {})[lifecycle.name] = lifecycle
        cast(Transition, catalogue.get("transition")).connect(self)

    def of(self, subject_type: str) -> list[Lifecycle]:
        return list(self._by_type.get(subject_type, {}).values())

    def find(self, subject_type: str | None, config: dict[str, Any]) -> Lifecycle:
        """Raises `transition_unusable`, with the config key at fault in its details."""
        name = config["transition"]
        if not subject_type:
            raise _unusable("a transition needs a definition with a subject type")
        known = self._by_type.get(subject_type)
        if not known:
            raise _unusable(f"{subject_type} has no lifecycle; register one with wf.lifecycle")
        if (named := config.get("lifecycle")) is not None:
            if named not in known:
                message = f"{subject_type} has no lifecycle {shown(named)}{_hint(named, known)}"
                raise _unusable(message, "lifecycle")
            known = {named: known[named]}
        found = [lifecycle for lifecycle in known.values() if name in lifecycle.rules]
        if not found:
            names = [each for lifecycle in known.values() for each in lifecycle.rules]
            holder = f"the lifecycle {shown(named)}" if named else subject_type
            raise _unusable(f"{holder} has no transition {shown(name)}{_hint(name, names)}")
        if len(found) > 1:
            several = " and ".join(shown(lifecycle.name) for lifecycle in found)
            raise _unusable(f'{several} each have {shown(name)}; choose one with "lifecycle"')
        return found[0]

    def request(self, ctx: StepContext) -> MakeTransition:
        lifecycle = self.find(ctx.subject_type, ctx.config)
        effect = MakeTransition(lifecycle, ctx.config["transition"], ctx)
        announce(self._runtime, effect)
        return effect


def _hint(name: str, known: Collection[str]) -> str:
    return did_you_mean(name, known) or f"; known: {', '.join(list(known)[:10])}"


def _unusable(message: str, key: str = "transition") -> StepwellError:
    return StepwellError("transition_unusable", message, {"key": key})
