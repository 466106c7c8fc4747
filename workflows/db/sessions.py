"""The session that subjects are read with and `once()` effects are written in."""

import weakref
from collections.abc import Callable
from typing import Any, Protocol

from sqlalchemy import Connection, Engine, event
from sqlalchemy.orm import Session, SessionTransaction

from .transaction import Action, listen_to_every

Admit = Callable[[], Action | None]  # waits for leave to take a connection; gives how to return it


class Guest(Protocol):
    """A record of another ORM, which a `HostSession` treats as it does its own."""

    def is_changed(self) -> bool: ...

    def refresh(self) -> None:
        """Read again what has not been changed."""

    def save(self) -> None: ...

    def discard(self) -> None: ...


class HostSession(Session):
    """Writes nothing unasked. Inside an effect, `commit` only flushes: the engine commits."""

    in_effect = False

    def __init__(self, bind: Engine | Connection, admit: Admit | None = None) -> None:
        super().__init__(
            bind, autoflush=False, expire_on_commit=False, join_transaction_mode="rollback_only"
        )
        self.guests: list[Guest] = []
        self._admit = admit
        self._leave: Action | None = None

    def get_bind(self, *args: Any, **kwargs: Any) -> Engine | Connection:
        """SQLAlchemy asks before each statement, so also before a lazy load."""
        if self._admit and not self._leave and (leave := self._admit()):
            self._leave = weakref.finalize(self, leave)
        return super().get_bind(*args, **kwargs)

    def close(self) -> None:
        super().close()
        self.leave()

    def leave(self) -> None:
        leave, self._leave = self._leave, None
        if leave:
            leave()

    @property
    def has_changes(self) -> bool:
        own = self.new or self.deleted or any(map(self.is_modified, self.dirty))
        return bool(own) or any(guest.is_changed() for guest in self.guests)

    def forget_reads(self) -> None:
        """Have everything that was loaded, and not changed since, read again when it is used."""
        for state in self.identity_map.all_states():
            if (record := state.obj()) is not None and state.unmodified:
                self.expire(record, state.unmodified)
        for guest in self.guests:
            guest.refresh()

    def save(self) -> None:
        self.flush()
        for guest in self.guests:
            guest.save()

    def rollback(self) -> None:
        super().rollback()
        for guest in self.guests:
            guest.discard()

    def commit(self) -> None:
        if self.in_effect:
            self.flush()
        else:
            super().commit()

    def end_reading(self) -> None:
        """End the transaction, writing nothing. Objects stay loaded unless one was changed."""
        if self.has_changes:
            self.rollback()
        else:
            super().commit()


@event.listens_for(HostSession, "after_transaction_end")
def _leave(session: HostSession, transaction: SessionTransaction) -> None:
    """Before the work that follows a commit, which may run other steps inline."""
    if transaction.parent is None:
        session.leave()


listen_to_every(HostSession)
