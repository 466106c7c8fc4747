"""Limits and debounces as the engine reads them, from forms that have passed validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from .durations import parse_duration

MAX_LIMIT = 10_000
MAX_PRIORITY = 100
BY_OWNER = "owner"

Kind = Literal["concurrency", "rate"]
KINDS: tuple[Kind, ...] = ("concurrency", "rate")


@dataclass(frozen=True, slots=True)
class Limit:
    kind: Kind
    size: int
    per: str | None  # a rate's window
    key: str | None
    across_owners: bool

    @property
    def window(self) -> timedelta:
        return parse_duration(self.per).nominal

    def __str__(self) -> str:
        what = f"rate of {self.size} in {self.per}" if self.per else f"concurrency of {self.size}"
        return f"{what} for each {self.key}" if self.key else what


@dataclass(frozen=True, slots=True)
class Debounce:
    period: timedelta
    key: str | None
    max_wait: timedelta | None


def long_form(written: Any, main: str) -> dict[str, Any]:
    return written if isinstance(written, dict) else {main: written}


def limits_of(settings: Mapping[str, Any]) -> tuple[Limit, ...]:
    """In the order in which they are taken, which is the same for all, so that none deadlock.

    A keyed one comes first, so that one key's backlog takes up no room that others could use.
    """
    limits = []
    for kind in KINDS:
        if kind in settings:
            given = long_form(settings[kind], "limit")
            per = given.get("per", "PT1S") if kind == "rate" else None
            shared = given.get("across_owners", False)
            limits.append(Limit(kind, int(given["limit"]), per, given.get("key"), shared))
    return tuple(sorted(limits, key=lambda limit: limit.key is None))


def debounce_of(settings: Mapping[str, Any]) -> Debounce | None:
    if "debounce" not in settings:
        return None
    given = long_form(settings["debounce"], "period")
    longest = parse_duration(given["max_wait"]).nominal if "max_wait" in given else None
    return Debounce(parse_duration(given["period"]).nominal, given.get("key"), longest)
