"""The base of every refusal, and the help that its messages give."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class StepwellError(Exception):
    """A refusal. `code` is stable, `message` names the place and the cause."""

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.details = dict(details or {})

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known name, or "" when none is near."""
    near = get_close_matches(str(name)[:200].lower(), list(known), n=1)
    return f'; did you mean "{near[0]}"?' if near else ""
