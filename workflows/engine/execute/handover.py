"""One value, passed from one thread to another."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Handover(Generic[T]):
    """Every async step needs two, and a `Future` costs several times as much."""

    __slots__ = ("_given", "value")
    value: T

    def __init__(self) -> None:
        self._given = threading.Lock()
        self._given.acquire()

    def give(self, value: T) -> None:
        self.value = value
        self._given.release()

    def wait(self, seconds: float = -1) -> bool:
        return self._given.acquire(timeout=seconds)
