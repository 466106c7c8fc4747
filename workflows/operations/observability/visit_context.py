"""The visit that the running code belongs to, for logs, spans and task events."""

from contextvars import ContextVar
from typing import Any

from ...engine.observer import Watched
from ...features.http_calls import config as http
from ...language.redaction import scrub, secrets_in
from ...store.rows import Origin, State


def fields_of(origin: Origin, state: State) -> dict[str, Any]:
    return {
        "instance": state.id,
        "node": state.node,
        "visit": state.visit,
        "attempt": state.attempt,
        "definition": origin.definition,
        "owner": origin.owner or None,
    }


class VisitContext:
    """Made for every step, so it works nothing out until a record or a span asks."""

    __slots__ = ("_secrets", "_sources", "about", "attempt", "data")

    def __init__(self, attempt: Watched | None, about: dict[str, Any] | None = None) -> None:
        self.attempt, self.about = attempt, about
        self.data: tuple[Any, ...] = ()  # more that may hold secrets
        self._sources: object = None

    def fields(self) -> dict[str, Any]:
        if self.about is None:
            assert self.attempt is not None
            self.about = fields_of(self.attempt.origin, self.attempt.state)
        return self.about

    def secrets(self, stored: bool) -> list[str]:
        data = (*self.data, *(self.attempt.known_data() if self.attempt else ()))
        sources = [stored, *map(id, data)]
        if sources != self._sources:
            names = self._names_of_secrets()
            self._secrets = [each for each in secrets_in(*data, stored=stored) if each not in names]
            self._sources = sources
        return self._secrets

    def _names_of_secrets(self) -> list[str]:
        """In an HTTP step, `{"secret": "stripe"}` holds none, and messages may say "stripe"."""
        if self.attempt and self.attempt.node.type == http.KEY:
            return secrets_in({"secret": http.secrets_named(self.attempt.node.config)})
        return []


VISIT_CONTEXT: ContextVar[VisitContext | None] = ContextVar("stepwell_visit_context", default=None)


def known_secrets(*, stored: bool = False) -> list[str]:
    context = VISIT_CONTEXT.get()
    return context.secrets(stored) if context else []


def scrubbed(text: str, *, is_code: bool = False, stored: bool = False) -> str:
    """`text` with no secret, whether by its looks or because the running visit knows it."""
    return scrub(text, known_secrets(stored=stored), is_code=is_code, stored=stored)
