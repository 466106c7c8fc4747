"""The notifications that graphs may name, each a title and a body."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...engine.runtime import Runtime
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import plain, printable, shown
from .text import one_line, without_controls

if TYPE_CHECKING:
    from .sandbox import Compiled

MAX_NAME = 100
MAX_TITLE = 200


def refused(code: str, message: str) -> StepwellError:
    return StepwellError(f"notification_refused:{code}", message)


@dataclass
class Template:
    name: str
    title: str
    body: str
    replaceable: bool

    @cached_property
    def compiled(self) -> tuple["Compiled", "Compiled"]:
        from .sandbox import Compiled  # Liquid is slow to import

        where = f"of the notification {shown(self.name)}"
        return Compiled(self.title, f"the title {where}"), Compiled(self.body, f"the body {where}")

    def reads(self, variable: str) -> bool:
        return any(variable in part.variables for part in self.compiled)

    def render(self, variables: Mapping[str, Any]) -> tuple[str, str]:
        """The title, on one line, and the body."""
        try:
            title, body = (part.render(variables) for part in self.compiled)
        except StepwellError as fault:
            raise refused("template_failed", fault.message) from None
        return printable(one_line(title), MAX_TITLE), without_controls(body)


class Templates:
    def __init__(self, runtime: Runtime) -> None:
        self._known: dict[str, Template] = {}

    def register(self, name: str, *, title: str, body: str, replaceable: bool = False) -> None:
        """A `replaceable` one is a built-in: it yields to the host's, and is parsed when used."""
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()):
            wanted = f"1 to {MAX_NAME} printable characters"
            message = f"a notification's name has {wanted}, unlike {shown(name)}"
            raise StepwellError("invalid_notification", message)
        for part, source in (("title", title), ("body", body)):
            where = f"the {part} of the notification {shown(name)}"
            if not isinstance(source, str):
                message = f"{where} must be text, not {type(source).__name__}"
                raise StepwellError("invalid_notification", message)
            plain(source, where, "invalid_notification")
        if name in self._known and not self._known[name].replaceable:
            if replaceable:
                return
            message = f"the notification {shown(name)} is already registered"
            raise StepwellError("notification_taken", message)
        template = Template(name, title, body, replaceable)
        if not replaceable:
            _ = template.compiled
        self._known[name] = template

    def names(self) -> list[str]:
        return sorted(self._known)

    def get(self, name: str) -> Template:
        if name not in self._known:
            message = f"there is no notification {shown(name)}{did_you_mean(name, self._known)}"
            raise refused("unknown_type", message)
        return self._known[name]
