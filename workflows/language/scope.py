"""What a graph's paths and references mean for one instance at one moment."""

from collections.abc import Callable, Mapping
from copy import copy
from datetime import datetime
from typing import Any

from .calendars import Calendars, Search
from .durations import out_of_range, parse_duration
from .errors import StepwellError
from .fields import Record, read_value
from .graph import Graph
from .inputs import typed_value
from .jsondata import MAX_WEIGHT, TOO_MUCH, clone, shown, weight
from .values import dig, dig_event, is_reference


class Scope:
    """Reads paths. Anything missing is None, never an error.

    `owner` and `output` are called only when a path needs them. `payload` is a webhook's body,
    for the one place where `payload.*` is a path: the trigger's subject lookup.
    """

    __slots__ = (
        "_calendars",
        "_event",
        "_load_owner",
        "_output",
        "_owner",
        "_payload",
        "_search",
        "graph",
        "input",
        "now",
        "starter",
        "subject",
        "trigger",
    )

    def __init__(
        self,
        graph: Graph,
        now: datetime,
        *,
        input: Mapping[str, Any],
        trigger: dict[str, Any],
        starter: str | None = None,
        subject: Record | None = None,
        owner: Callable[[], Record | None] | None = None,
        output: Callable[[str], dict[str, Any] | None] | None = None,
        payload: dict[str, Any] | None = None,
        calendars: Calendars | None = None,
    ) -> None:
        self.graph = graph
        self.now = now
        self.input = input
        self.trigger = trigger
        self.starter = starter
        self.subject = subject
        self._load_owner = owner
        self._owner: Record | None = None
        self._output = output
        self._payload = payload
        self._calendars = calendars
        self._search: Search | None = None
        self._event: dict[str, Any] | None = None

    def with_event(self, payload: dict[str, Any]) -> "Scope":
        """The scope of a wait's `where`: the same, but `trigger.*` reads this payload."""
        scope = copy(self)
        scope._event, scope._search = payload, None
        return scope

    def read(self, path: str) -> Any:
        """The value at `path`. A dict or list is the instance's own: `resolve` gives copies."""
        root, _, rest = path.partition(".")
        match root:
            case "subject" | "owner":
                record = self._record(root)
                if record is None or rest not in record.fields:
                    return None
                return read_value(record.fields[rest], record.raw(rest), self.graph.zone)
            case "input":
                name, _, inner = rest.partition(".")
                value = typed_value(self.graph, name, self.input.get(name))
                return dig(value, inner) if inner else value
            case "trigger":
                if self._event is not None:
                    return dig_event(self._event, rest)
                # `trigger.id` is short for `trigger.payload.id`.
                own = rest.partition(".")[0] in self.trigger
                return dig(self.trigger if own else self.trigger.get("payload"), rest)
            case "steps":
                node, _, inner = rest.partition(".")
                return dig({"output": self.output(node)}, inner)
            case "payload":
                return dig(self._payload, rest)
        return self.now.astimezone(self.graph.zone) if path == "now" else None

    def type_of(self, path: str) -> str | None:
        """The declared type of the value at `path`; None where there is no declaration."""
        root, _, name = path.partition(".")
        if root == "input" and name in self.graph.inputs:
            return self.graph.inputs[name].field.type
        if root in ("subject", "owner") and (record := self._record(root)) is not None:
            return record.fields[name].type if name in record.fields else None
        return "datetime" if path == "now" else None

    def output(self, node: str) -> dict[str, Any] | None:
        """The output of the node's latest completed visit."""
        return self._output(node) if self._output and node in self.graph.nodes else None

    def resolve(self, value: Any) -> Any:
        """A copy of `value` with each reference in it, at any depth, replaced.

        Raises `value_too_large`, since a graph can repeat a large value many thousand times.
        """
        return self._resolved(value, [MAX_WEIGHT])

    def after(self, start: datetime, duration: object) -> datetime:
        """`start` plus a graph's duration, counted in its zone and calendar, in UTC."""
        self._search = self._search or Search()
        return parse_duration(duration).after(
            start, self.graph.zone, self.graph.calendar, self._calendars, self._search
        )

    def _resolved(self, value: Any, room: list[int]) -> Any:
        if is_reference(value):
            if "ref" in value:
                found = self.read(value["ref"])
                room[0] -= weight(found)
                if room[0] < 0:
                    message = f"the references, up to one to {shown(value['ref'])}, give {TOO_MUCH}"
                    raise StepwellError("value_too_large", message)
                return clone(found)
            instant = self.after(self.now, value["relative"])
            try:
                return instant.astimezone(self.graph.zone)
            except OverflowError:
                raise out_of_range(self.now) from None
        if isinstance(value, dict):
            return {key: self._resolved(item, room) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolved(item, room) for item in value]
        return value

    def _record(self, root: str) -> Record | None:
        if root == "subject":
            return self.subject
        if self._load_owner is not None:
            self._owner, self._load_owner = self._load_owner(), None
        return self._owner
