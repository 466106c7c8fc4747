"""The ways out that the operator has registered, besides the inbox."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...language.names import IN_WORDS, NAME, spelled
from ..people.directory import User


@dataclass(frozen=True, slots=True)
class Message:
    """One notification for one recipient. `title` and `body` are plain text."""

    name: str
    recipient: User
    title: str
    body: str = field(repr=False)
    data: dict[str, Any] = field(repr=False)
    sender: str | None
    owner: str | None
    instance_id: str
    idempotency_key: str  # the same for every attempt


class Undeliverable(Exception):
    """Raised by a channel when another attempt would be pointless."""


class NotSent(Exception):
    """An attempt failed, for a reason that is safe to store as it is."""


class BuiltIn:
    """A sender of stepwell's own, which is thread-safe and only waits."""


class Choosy(ABC):
    """A sender that can tell, without sending, that it would refuse a message."""

    @abstractmethod
    def check(self, message: Message) -> None: ...


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    send: Callable[[Message], object]
    shared: bool = False  # others than the recipient read it
    only: frozenset[str] | None = None
    owner: str = ""

    def carries(self, notification: str, owner: str) -> bool:
        return self.owner in ("", owner) and (self.only is None or notification in self.only)

    @property
    def overlaps(self) -> bool:
        return isinstance(getattr(self.send, "__self__", None), BuiltIn)

    def check(self, message: Message) -> None:
        if isinstance(sender := getattr(self.send, "__self__", None), Choosy):
            sender.check(message)


class Channels:
    def __init__(self, runtime: Runtime) -> None:
        self._known: dict[str, Channel] = {}
        self.divert: Callable[[str, Message], object] | None = None  # a test's, for all channels

    def send(self, channel: Channel, message: Message) -> object:
        if self.divert is None:
            return channel.send(message)
        channel.check(message)
        return self.divert(channel.name, message)

    def add(self, channel: Channel) -> None:
        if not spelled(channel.name, NAME):
            # The name is not quoted, in case a URL was passed in its place.
            raise StepwellError("invalid_channel", f"a channel's name is {IN_WORDS[NAME]}")
        if channel.name in self._known:
            message = f"the channel {shown(channel.name)} is already registered"
            raise StepwellError("channel_taken", message)
        self._known[channel.name] = channel

    def get(self, name: str) -> Channel | None:
        return self._known.get(name)

    def carrying(self, notification: str, owner: str) -> list[Channel]:
        return [each for each in self._known.values() if each.carries(notification, owner)]
