"""The secrets that the host registers: whose they are, and where they may go."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...language.names import IN_WORDS, NAME, spelled
from ..webhooks_out.guard import Target, read_url
from .config import secrets_named

SHORTEST = 8  # a shorter value could not be told from the rest of a reply
LONGEST = 8192


class Binding(NamedTuple):
    written: str
    target: Target
    subdomains: bool

    def admits(self, target: Target) -> bool:
        secure, host, port = target.origin
        if self.subdomains:
            host = host.partition(".")[2]
        return (secure, host, port) == self.target.origin


@dataclass(frozen=True, slots=True)
class Secret:
    name: str
    bindings: list[Binding]
    for_owners: bool  # whether an owner's own graphs may use it
    find: Callable[[str | None], object] = field(repr=False)

    def check_bound(self, target: Target) -> None:
        if not any(binding.admits(target) for binding in self.bindings):
            hosts = ", ".join(binding.written for binding in self.bindings)
            wanted = f"{'https' if target.secure else 'http'}://{target.authority}"
            message = f"the secret {shown(self.name)} may go only to {hosts}, not to {wanted}"
            raise StepwellError("secret_not_bound", message)

    def value(self, owner: str | None) -> str:
        found = self.find(owner)
        if found is None:
            whose = f"the owner {shown(owner)}" if owner else "an instance without an owner"
            message = f"the secret {shown(self.name)} has no value for {whose}"
            raise StepwellError("secret_not_set", message)
        return _checked(self.name, found)


class Secrets:
    def __init__(self, runtime: Runtime) -> None:
        self._known: dict[str, Secret] = {}

    def add(self, name: object, source: object, hosts: object, shared: object) -> None:
        if not spelled(name, NAME):
            raise StepwellError("invalid_argument", f"a secret's name is {IN_WORDS[NAME]}")
        if name in self._known:
            raise StepwellError("secret_taken", f"the secret {shown(name)} is already registered")
        if not (isinstance(hosts, list | tuple | set | frozenset) and hosts):
            message = 'hosts must be a list of one or more, such as ["api.example.com"]'
            raise StepwellError("invalid_argument", message)
        if not isinstance(shared, bool):
            message = f"shared must be True or False, not {shown(shared)}"
            raise StepwellError("invalid_argument", message)
        find, per_owner = _finder(name, source)
        self._known[name] = Secret(name, list(map(_binding, hosts)), per_owner or shared, find)

    def usable_by(self, definer: str) -> dict[str, Secret]:
        """By the graphs of this owner, or for "" by the app-wide ones."""
        return {name: each for name, each in self._known.items() if each.for_owners or not definer}

    def named_in(self, config: Mapping[str, Any], definer: str) -> list[Secret]:
        usable = self.usable_by(definer)
        names = dict.fromkeys(each["secret"] for each in secrets_named(config))
        for name in names.keys() - usable.keys():
            raise StepwellError("unknown_secret", unknown(name))
        return [usable[name] for name in names]


def unknown(name: object) -> str:
    """The same whether or not the application has one of its own by that name."""
    return f"there is no secret {shown(name)} that this graph may use"


def _finder(name: str, source: object) -> tuple[Callable[[str | None], object], bool]:
    """How to find the value, and whether each owner has its own."""
    if not callable(source):
        value = _checked(name, source)
        return lambda owner: value, False
    per_owner = _accepts(source, None)
    # Of `def key(owner=None)` and `lambda key=key: ...`, either guess would send one a wrong key.
    if inspect.iscoroutinefunction(source) or per_owner == _accepts(source):
        raise StepwellError(
            "invalid_argument",
            f"the secret {shown(name)} needs a plain function that takes nothing,"
            " or takes the owner with no default",
        )
    return (source if per_owner else lambda owner: source()), per_owner


def _accepts(function: Callable[..., object], *arguments: object) -> bool:
    with suppress(TypeError, ValueError):
        inspect.signature(function).bind(*arguments)
        return True
    return False


def _checked(name: str, value: object) -> str:
    if not isinstance(value, str):
        fault = f"must be text, not {type(value).__name__}"
    elif not SHORTEST <= len(value) <= LONGEST:
        fault = f"must have {SHORTEST} to {LONGEST} characters"
    elif value != value.strip() or not "".join(value.split()).isprintable():
        fault = "begins or ends with a space or a line break, or holds a control character"
    else:
        return value
    raise StepwellError("invalid_secret", f"the value of the secret {shown(name)} {fault}")


def _binding(host: object) -> Binding:
    if isinstance(host, str):
        written = host if "://" in host else f"https://{host}"
        with suppress(StepwellError):
            target, subdomains = read_url(written.replace("://*.", "://", 1)), "://*." in written
            if target.path == "/" and (not subdomains or "." in target.origin[1]):
                return Binding(written, target, subdomains)
    raise StepwellError(
        "invalid_argument",
        'each of hosts is like "api.example.com", "*.example.com" or "http://10.1.0.7:8080",'
        " with no path, user name or password",
    )
