"""The base of every refusal, and the help that its messages give."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from itertools import islice
from typing import Any

_LONGEST_NAME = 80
_NAMES_TRIED = 1000
_NAMES_COMPARED = 5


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
    if not isinstance(name, str) or len(name) > _LONGEST_NAME:
        return ""
    # A full comparison may take cubic time, so only those with the most letters in common get one.
    matcher = SequenceMatcher(b=name.lower())

    def letters_shared(candidate: str) -> float:
        matcher.set_seq1(candidate)
        return matcher.quick_ratio() if matcher.real_quick_ratio() >= 0.6 else 0

    likely = nlargest(_NAMES_COMPARED, islice(known, _NAMES_TRIED), key=letters_shared)
    near = get_close_matches(name.lower(), likely, n=1)
    return f'; did you mean "{near[0]}"?' if near else ""
